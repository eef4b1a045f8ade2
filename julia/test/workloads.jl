# Workloads whose calls and allocations are known by construction. Tests find lines by their
# closing comments.
module Workloads

import Profile

struct Vec3
    x::Float64
    y::Float64
    z::Float64
end

mutable struct Cell
    value::Int
end

# Six methods are too many for inference to split a call.
for kind in 1:6
    @eval @noinline advance(::Val{$kind}, point::Vec3) = (point.x + $kind, point.y)
end

const KINDS = Any[Val(kind) for kind in (1, 1, 1, 1, 2, 2, 3, 4, 5, 6)]
const SINK = Ref{Any}()

"Each round has one dynamic call, a boxed 24-byte argument, a boxed 16-byte result and an object."
function dispatching(rounds)
    for round in 1:rounds
        SINK[] = advance(KINDS[round % 10 + 1], Vec3(round, 2, 3)) # dynamic call
        SINK[] = Cell(round) # object
    end
    return rounds
end

const NUMBERS = collect(1.0:100.0)

stable() = sum(abs2, NUMBERS)

const UNTYPED = Any[1.5 for _ in 1:70]

@inline doubled(value) = value + value # inlined call

@noinline function holder()
    for value in UNTYPED
        SINK[] = doubled(value)
    end
end

@noinline function lukewarm()
    SINK[] = UNTYPED[1] * UNTYPED[2]
    return nothing
end

@noinline function boxing()
    total = 0.0
    SINK[] = () -> (total = 1.0; nothing)
    return nothing
end

@noinline function never_called_boxing()
    total = 0.0
    SINK[] = () -> (total = 2.0; nothing)
    return nothing
end

function mixed()
    holder()
    lukewarm()
    boxing()
    return stable()
end

constant(_) = 1
variadic(arguments...) = length(arguments)
keyword(number; step=1) = number + step

const CALLEES = Any[constant, variadic, keyword, Cell, typeof, Base.Fix1(+, 1)]

"Seven dynamic calls that the runtime enters in different ways."
function every_kind_of_callee()
    for callee in CALLEES
        SINK[] = callee(1)
    end
    SINK[] = CALLEES[3](1; step=2)
    return nothing
end

"Repeats `step` until the sampler holds a few hundred samples, however long that takes."
function until_sampled(step::F) where {F}
    step()
    while Profile.is_running() && Profile.len_data() < 40_000 && !Profile.is_buffer_full()
        step()
    end
end

@noinline long_dispatching() = dispatching(10_000)

"Three tasks find the lock taken."
function contended()
    gate = ReentrantLock()
    lock(gate)
    waiters = [@async(lock(() -> nothing, gate)) for _ in 1:3]
    while length(gate.cond_wait.waitq) < 3
        yield()
    end
    unlock(gate)
    foreach(wait, waiters)
end

end
