//! Every metric that perfsite knows, with its name, its unit and its label.

use ustr::Ustr;

use super::{Amount, Measure, OrderedMap};

/// Makes [`Metric`] from rows of a variant, a name, a unit and an optional label.
macro_rules! metrics {
    ($($variant:ident $name:literal $measure:ident $($label:literal)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        pub enum Metric {
            $($variant,)*
            /// A name that a producer invented. Only [`Metric::named`] may make one.
            Other(Ustr),
        }

        impl Metric {
            /// The rows of the table, in its order.
            pub const KNOWN: &[Metric] = &[$(Metric::$variant),*];

            pub fn named(name: &str) -> Self {
                match name {
                    $($name => Metric::$variant,)*
                    other => Metric::Other(other.into()),
                }
            }

            /// What exports, budgets and stored files call it. A name never changes.
            pub fn name(self) -> &'static str {
                match self {
                    $(Metric::$variant => $name,)*
                    Metric::Other(name) => name.as_str(),
                }
            }

            /// An invented metric is a count, unless its producer gives a unit with each value.
            pub fn measure(self) -> Measure {
                match self {
                    $(Metric::$variant => Measure::$measure,)*
                    Metric::Other(_) => Measure::Count,
                }
            }

            fn own_label(self) -> Option<&'static str> {
                match self {
                    $(Metric::$variant => None$(.or(Some($label)))?,)*
                    Metric::Other(_) => None,
                }
            }
        }
    };
}

// Pages list metrics in this order.
metrics! {
    GpuTime "gpu_time" Nanoseconds "GPU time";
    Launches "launches" Count "Launches";
    VectorRegisters "NumVGPR" Count "Vector registers";
    Registers "registers" Count "Registers";
    Waves "Occupancy" Count "Occupancy, waves";
    ResidentWarps "resident_warps" Count "Resident warps";
    VectorSpills "VGPRSpill" Count "Spilled vector registers";
    SpillInstructions "spill_instructions" Count "Spill and reload instructions";
    SpillsInLoops "spill_instructions_in_loops" Count "Spills and reloads in loops";
    SpillStoreBytes "spill_store_bytes" Bytes "Spill stores";
    ScratchBytes "ScratchSize" Bytes "Scratch a lane";
    DynamicStack "DynamicStack" Flag "Dynamic stack";
    LdsBytes "BytesLDS" Bytes "Shared memory (LDS)";
    SharedBytes "shared_bytes" Bytes "Shared memory";
    DynamicSharedBytes "dynamic_shared_bytes" Bytes "Dynamic shared memory, as launched";
    LaunchThreads "launch_threads" Count "Threads a block, as launched";
    TensorMemoryColumns "tensor_memory_columns" Count "Columns of tensor memory";
    FlopsInclusive "flops_inclusive" Count "FLOPs with callees";
    Flops "flops" Count "Own FLOPs";
    FlopsPerByte "flops_per_byte" Count "Own FLOPs a byte";
    FlopsWeighted "flops_weighted" Count "Own FLOPs, weighted";
    FpBytes "fp_bytes" Bytes "Own FP bytes";
    Arguments "arguments" Count "Arguments";
    ArgumentBytes "argument_bytes" Bytes "Argument bytes";
    ArgumentBytesUsed "argument_bytes_used" Bytes "Argument bytes used";
    SelfTime "self_time" Nanoseconds "Time in its own code";
    TotalTime "total_time" Nanoseconds "Time with callees";
    SelfSamples "self_samples" Samples "Samples in its own code";
    TotalSamples "total_samples" Samples "Samples with callees";
    SelfEvents "self_events" Count "Counted events in its own code";
    TotalEvents "total_events" Count "Counted events with callees";
    RunEvents "run_events" Count "Counted events";
    Instructions "instructions" Count "Instructions";
    StackBytes "stack_bytes" Bytes "Stack frame";
    Spills "spills" Count "Spills";
    EntryCount "entry_count" Count "Calls in the PGO profile";
    AccumulatorRegisters "NumAGPR" Count "Accumulator registers";
    ScalarRegisters "NumSGPR" Count "Scalar registers";
    ScalarSpills "SGPRSpill" Count "Scalar spills";
    SpillLoadBytes "spill_load_bytes" Bytes "Spill loads";
    CumulativeStackBytes "cumulative_stack_bytes" Bytes "Stack with callees";
    Barriers "barriers" Count "Barriers";
    ParameterBytes "parameter_bytes" Bytes "Parameters";
    WaveSize "wave_size" Count "Lanes in a wave";
    FpBytesInclusive "fp_bytes_inclusive" Bytes "FP bytes with callees";
    StackVariableBytes "AllocasStaticSizeSum" Bytes "Size of stack variables";
    StackVariables "Allocas" Count "Stack variables";
    DynamicStackVariables "AllocasDyn" Count "Dynamic stack variables";
    CallsToDefined "DirectCallsToDefinedFunctions" Count "Calls to defined functions";
    DirectCalls "DirectCalls" Count "Direct calls, with intrinsics";
    IndirectCalls "IndirectCalls" Count "Indirect calls";
    InlineAssemblyCalls "InlineAssemblyCalls" Count "Inline assembly";
    FlatAccesses "FlatAddrspaceAccesses" Count "Flat accesses (overstated on NVIDIA)";
    LaunchBoundX "maxntidx" Count "Launch bound, x";
    LaunchBoundY "maxntidy" Count "Launch bound, y";
    LaunchBoundZ "maxntidz" Count "Launch bound, z";
    LeastBlocks "minnctapersm" Count "Blocks a multiprocessor, least";
    RegisterLimit "register_limit" Count "Registers allowed";
    ReservedVectorRegisters "reserved_vgprs" Count "Vector registers reserved";
    CuMode "cu_mode" Flag "Work-groups stay on one CU";
    LeastWorkGroup "amdgpu-flat-work-group-size[0]" Count "Work-group size, least";
    MostWorkGroup "amdgpu-flat-work-group-size[1]" Count "Work-group size, most";
    LeastWaves "amdgpu-waves-per-eu[0]" Count "Waves allowed, least";
    MostWaves "amdgpu-waves-per-eu[1]" Count "Waves allowed, most";
    Teams "omp_target_num_teams" Count "Teams";
    ThreadLimit "omp_target_thread_limit" Count "Thread limit";
    Hints "hints" Count "Hints";
    CodeBytes "code_bytes" Bytes "Code size";
    DispatchCalls "dispatch_calls" Count "Entered by dispatch";
    ForkDispatches "num_dynamic_dispatches" Count "Entered by dispatch (the fork's count)";
    ForkLookupTime "dynamic_dispatch_ns" Nanoseconds "Lookup time (the fork's figure)";
    DynamicSites "dynamic_sites" Count "Dynamic calls in its IR";
    BoxedInputs "boxed_inputs" Count "Inputs that it boxes";
    BoxedInputBytes "boxed_input_bytes" Bytes "Bytes of those inputs";
    BoxedReturns "boxed_returns" Count "Its returns, boxed";
    BoxedReturnBytes "boxed_return_bytes" Bytes "Bytes of those returns";
    CompileTime "compile_time" Nanoseconds "Compile time";
    Recompilations "recompilations" Count "Recompilations";
    WallTime "wall" Nanoseconds "Wall time";
    CpuTime "cpu" Nanoseconds "CPU time";
    RunDispatches "dispatch.calls" Count "Dynamic dispatches";
    RunCompileTime "compile.time" Nanoseconds "Compiling";
    AllocCount "alloc.count" Count "Allocations";
    AllocBytes "alloc.bytes" Bytes "Allocated";
    GcTime "gc.time" Nanoseconds "Garbage collection";
    GcPauses "gc.pauses" Count "Collections";
    GcTimeToSafepoint "gc.time_to_safepoint" Nanoseconds "Time to safepoint";
    LockConflicts "lock.conflicts" Count "Lock conflicts";
    Samples "samples" Samples "Samples";
    SamplesInApplyGeneric "samples.in_apply_generic" Samples "Samples under ijl_apply_generic";
    TimeRun "time.run" Nanoseconds "Thread time running";
    SamplesRun "samples.run" Samples "Samples running";
    TimeDispatch "time.dispatch" Nanoseconds "Thread time in dispatch";
    SamplesDispatch "samples.dispatch" Samples "Samples in dispatch";
    TimeAlloc "time.alloc" Nanoseconds "Thread time allocating";
    SamplesAlloc "samples.alloc" Samples "Samples allocating";
    TimeGc "time.gc" Nanoseconds "Thread time in GC";
    SamplesGc "samples.gc" Samples "Samples in GC";
    TimeCompile "time.compile" Nanoseconds "Thread time compiling";
    SamplesCompile "samples.compile" Samples "Samples compiling";
    TimeSpin "time.spin" Nanoseconds "Thread time spinning";
    TimeSleep "time.sleep" Nanoseconds "Thread time sleeping";
    SamplesSleep "samples.sleep" Samples "Samples sleeping";
    AllocBoxArgCount "alloc.box_arg.count" Count "Boxed inputs";
    AllocBoxArgBytes "alloc.box_arg.bytes" Bytes "Boxed inputs, bytes";
    AllocBoxArgPayload "alloc.box_arg.payload" Bytes "Boxed inputs, bytes without headers";
    AllocBoxReturnCount "alloc.box_return.count" Count "Boxed returns";
    AllocBoxReturnBytes "alloc.box_return.bytes" Bytes "Boxed returns, bytes";
    AllocBoxReturnPayload "alloc.box_return.payload" Bytes "Boxed returns, bytes without headers";
    AllocBoxOtherCount "alloc.box_other.count" Count "Other boxed values";
    AllocBoxOtherBytes "alloc.box_other.bytes" Bytes "Other boxed values, bytes";
    AllocBoxOtherPayload "alloc.box_other.payload" Bytes "Other boxed values, bytes without headers";
    AllocCaptureCount "alloc.capture.count" Count "Captured variables";
    AllocCaptureBytes "alloc.capture.bytes" Bytes "Captured variables, bytes";
    AllocObjectCount "alloc.object.count" Count "Mutable objects";
    AllocObjectBytes "alloc.object.bytes" Bytes "Mutable objects, bytes";
    AllocUnsampledBytes "alloc.unsampled.bytes" Bytes "Bytes that no sample accounts for";
    MethodTime "time_with_callees" Nanoseconds "Time, with callees";
    AllocUnknownCount "alloc.unknown.count" Count "Allocations of unknown type";
    AllocUnknownBytes "alloc.unknown.bytes" Bytes "Allocations of unknown type, bytes";
    SchedThreadsAwake "sched.threads_awake" Count "Threads awake: wakes less sleeps";
    SchedTasksAlive "sched.tasks_alive" Count "Tasks alive: created less finished";
    SchedQueueLength "sched.queue_length" Count "Queue length: pushes less pops";
    SchedTasksRunning "sched.tasks_running" Count "Tasks running: resumes less suspends";
    Invokes "Invokes" Count "Invokes";
    // Rules read these. Pages show them last, under the producer's name.
    ExternalNotKernel "ExternalNotKernel" Count;
    PatchFlops "ProfileFloatingPointOpCount" Count;
    PatchFpBytes "ProfileFloatingPointBytesMoved" Bytes;
    EarlyPatchFlops "FloatingPointOpProfileCount" Count;
}

impl Metric {
    pub const LAUNCH_BOUNDS: [Metric; 3] =
        [Metric::LaunchBoundX, Metric::LaunchBoundY, Metric::LaunchBoundZ];

    /// Whether it says what ran, so that the same code may have it or not.
    pub fn is_from_profile(self) -> bool {
        use Metric::*;
        matches!(self, SelfTime | TotalTime | SelfSamples | TotalSamples | SelfEvents | TotalEvents)
            || matches!(self, GpuTime | Launches | LaunchThreads | DynamicSharedBytes)
    }

    /// Plain words for a page, or else the name.
    pub fn label(self) -> &'static str {
        self.own_label().unwrap_or(self.name())
    }

    /// Where pages list it. All metrics without a label come last.
    pub fn position(self) -> usize {
        let row = Metric::KNOWN.iter().position(|known| *known == self);
        row.filter(|_| self.own_label().is_some()).unwrap_or(usize::MAX)
    }

    pub fn exact(self, value: u64) -> Amount {
        Amount::exact(value, self.measure())
    }
}

/// Amounts in the order that the producer gave them. What was not measured is absent.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Metrics(OrderedMap<Metric, Amount>);

impl Metrics {
    pub fn get(&self, metric: Metric) -> Option<Amount> {
        self.0.get(&metric).copied()
    }

    pub fn has(&self, metric: Metric) -> bool {
        self.0.contains_key(&metric)
    }

    pub fn value(&self, metric: Metric) -> Option<f64> {
        self.get(metric).map(|amount| amount.value)
    }

    pub fn set(&mut self, metric: Metric, amount: Amount) {
        self.0.insert(metric, amount);
    }

    pub fn set_exact(&mut self, metric: Metric, value: u64) {
        self.set(metric, metric.exact(value));
    }

    /// Sets those that have a value.
    pub fn set_known(
        &mut self,
        figures: impl IntoIterator<Item = (Metric, Option<impl Into<u64>>)>,
    ) {
        for (metric, value) in figures {
            value.into_iter().for_each(|value| self.set_exact(metric, value.into()));
        }
    }

    pub fn add(&mut self, metric: Metric, amount: Amount) {
        self.0.entry(metric).and_modify(|sum| *sum = sum.plus(amount)).or_insert(amount);
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, metric: Metric) -> bool {
        self.0.shift_remove(&metric).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (Metric, Amount)> {
        self.0.iter().map(|(metric, amount)| (*metric, *amount))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether both sides measured something and got different values.
    pub fn contradicts(&self, other: &Metrics) -> bool {
        self.iter().any(|(metric, ours)| other.get(metric).is_some_and(|theirs| theirs != ours))
    }
}

impl FromIterator<(Metric, Amount)> for Metrics {
    fn from_iter<I: IntoIterator<Item = (Metric, Amount)>>(amounts: I) -> Self {
        Metrics(amounts.into_iter().collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_name_leads_back_to_its_metric() {
        for &metric in Metric::KNOWN {
            assert_eq!(Metric::named(metric.name()), metric);
        }
        let invented = Metric::named("box.inputs");
        assert_eq!((invented.label(), invented.position()), ("box.inputs", usize::MAX));
    }
}
