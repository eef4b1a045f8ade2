# Sorting. Each new element type or key costs Julia's `sort!` most of a second to compile, which
# users would wait for, so everything is sorted through a plain list of keys.

function sorted_by(items::Vector{T}, keys::Union{Vector{Int64},Vector{String}})::Vector{T} where {T}
    return items[sortperm(keys; alg=MergeSort)]
end

"The keys of `weights`, heaviest first."
function heaviest_first(weights::Dict{K,Int64})::Vector{K} where {K}
    return sorted_by(collect(keys(weights)), Int64[-weight for weight in values(weights)])
end
