-- Ranks the words of a text, and counts the pairs of neighbours.
local counts, pairs_seen, previous = {}, {}, ""
for line in io.lines("measured.md") do
  for word in line:lower():gmatch("%a+") do
    counts[word] = (counts[word] or 0) + 1
    pairs_seen[previous .. " " .. word] = true
    previous = word
  end
end

local ranked, distinct = {}, 0
for word, count in pairs(counts) do ranked[#ranked + 1] = { word = word, count = count } end
table.sort(ranked, function(a, b) return a.count > b.count or a.count == b.count and a.word < b.word end)
for _ in pairs(pairs_seen) do distinct = distinct + 1 end
for rank = 1, 20 do print(ranked[rank].word, ranked[rank].count) end
print(distinct)
