//! Turns a routine into GPU code. A record file is first read as CPU code, since only some of its
//! records show that it is for a GPU, and its target is determined last.

use crate::model::{Family, Gpu, Routine, Vendor};

/// The routine's GPU details. If it was taken for a CPU's until now, it becomes a GPU's.
pub fn as_gpu(routine: &mut Routine) -> &mut Gpu {
    if !routine.is_on_gpu() {
        routine.family = Family::Gpu(Box::new(Gpu::on(Vendor::Unknown.name().into())));
    }
    routine.gpu_mut().expect("it has just been made a GPU's")
}
