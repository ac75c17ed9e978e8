//! The arithmetic of a transformer on the processor.

mod attention;
#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod distances;
mod layout;
mod matrix;
#[cfg(target_arch = "aarch64")]
mod neon;
mod vector;

pub use attention::{PAGE, Page, attend};
pub use distances::{Distances, REACH};
pub use layout::{BLOCK, Block, Format};
pub use matrix::{Inputs, Matrix};
pub use vector::{add, gelu, layer_norm, rms_norm, swiglu};

/// The instructions that the kernels may use.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Isa {
    /// True only once the processor has reported AVX2, FMA and F16C.
    #[cfg(target_arch = "x86_64")]
    avx2: bool,
    /// True only once it has reported AVX-512 with BW, DQ, VL and VNNI.
    #[cfg(target_arch = "x86_64")]
    vnni: bool,
    #[cfg(target_arch = "aarch64")]
    neon: bool,
    /// True only once the processor has reported its dot product.
    #[cfg(target_arch = "aarch64")]
    dots: bool,
}

impl Isa {
    pub const PORTABLE: Self = Self {
        #[cfg(target_arch = "x86_64")]
        avx2: false,
        #[cfg(target_arch = "x86_64")]
        vnni: false,
        #[cfg(target_arch = "aarch64")]
        neon: false,
        #[cfg(target_arch = "aarch64")]
        dots: false,
    };

    pub fn detect() -> Self {
        Self {
            #[cfg(target_arch = "x86_64")]
            avx2: is_x86_feature_detected!("avx2")
                && is_x86_feature_detected!("fma")
                && is_x86_feature_detected!("f16c"),
            #[cfg(target_arch = "x86_64")]
            vnni: is_x86_feature_detected!("avx512f")
                && is_x86_feature_detected!("avx512bw")
                && is_x86_feature_detected!("avx512dq")
                && is_x86_feature_detected!("avx512vl")
                && is_x86_feature_detected!("avx512vnni"),
            #[cfg(target_arch = "aarch64")]
            neon: true,
            #[cfg(target_arch = "aarch64")]
            dots: std::arch::is_aarch64_feature_detected!("dotprod"),
        }
    }

    /// Lets the compiler vectorise plain loops in `work` as widely as this processor allows.
    /// That takes `#[inline(always)]` on the closure and on what it calls.
    #[inline(always)]
    pub fn vectorised<T>(self, work: impl FnOnce() -> T) -> T {
        #[cfg(target_arch = "x86_64")]
        if self.avx2 {
            // SAFETY: the features were detected.
            return unsafe { if self.vnni { avx512::enabled(work) } else { avx2::enabled(work) } };
        }
        work()
    }
}
