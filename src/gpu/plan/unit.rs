//! A compute unit as plain data, and how many work-groups it holds at once.
//!
//! Drivers tell little of this, so it comes from the vendors' documents for each architecture: `arch_traits.h` of
//! NVIDIA's CCCL, "GPU hardware specifications" of ROCm, and Intel's oneAPI GPU Optimization Guide.

/// An SM of NVIDIA, a CU of AMD's GCN and CDNA, a WGP of its RDNA, or an Xe-core of Intel.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Unit {
    /// The 32-bit registers of all its threads together.
    pub registers: u32,
    pub local_bytes: u32,
    /// The most threads that it holds.
    pub threads: u32,
    /// The threads that run in step.
    pub wave: u32,
    /// The number of equal parts among which the registers are split. Each wave lives in one of them.
    pub parts: u32,
    /// A thread's registers are rounded up to a multiple of this.
    pub register_step: u32,
    /// A thread that needs more registers than this spills the rest.
    pub max_thread_registers: u32,
    /// The local memory that each group costs beyond its own.
    pub reserved_local_bytes: u32,
    /// Whether a group's local memory is rounded up to a power of two.
    pub local_in_powers_of_two: bool,
    pub max_groups: u32,
}

impl Unit {
    /// The unit of a device of which nothing is known. It has the registers that most cards have.
    pub const fn unknown(local_bytes: u32) -> Self {
        Self {
            registers: 64 << 10,
            local_bytes,
            threads: 2048,
            wave: 32,
            parts: 4,
            register_step: 8,
            max_thread_registers: 255,
            reserved_local_bytes: 0,
            local_in_powers_of_two: false,
            max_groups: 32,
        }
    }

    /// A `capability` that is not listed is taken for a recent GeForce.
    pub const fn nvidia(capability: u32) -> Self {
        let (local_kilobytes, threads, max_groups) = match capability {
            37 => (112, 2048, 16),
            ..50 => (48, 2048, 16),
            50 | 53 | 60 | 62 => (64, 2048, 32),
            52 | 61 | 70 | 72 => (96, 2048, 32),
            75 => (64, 1024, 16),
            80 => (164, 2048, 32),
            86 => (100, 1536, 16),
            87 => (164, 1536, 16),
            90 | 100 | 103 => (228, 2048, 32),
            _ => (100, 1536, 24),
        };
        let reserved_local_bytes = if capability >= 80 { 1 << 10 } else { 0 };
        let max_thread_registers = if capability < 32 { 63 } else { 255 };
        Self { threads, max_groups, reserved_local_bytes, max_thread_registers, ..Self::unknown(local_kilobytes << 10) }
    }

    /// `target` is as in [`super::Vendor::Amd`].
    pub const fn amd(target: u32) -> Self {
        let gcn = Self {
            threads: 2560,
            wave: 64,
            register_step: 4,
            max_thread_registers: 256,
            max_groups: 16,
            ..Self::unknown(64 << 10)
        };
        let cdna = Self { registers: 128 << 10, threads: 2048, register_step: 8, max_thread_registers: 512, ..gcn };
        let rdna = Self { registers: 128 << 10, max_thread_registers: 256, ..Self::unknown(128 << 10) };
        match target {
            0x90a | 0x940..0x1000 => cdna,
            ..0x1000 => gcn,
            0x1000..0x1030 => Self { threads: 2560, ..rdna },
            0x1100 | 0x1101 | 0x1151 | 0x1200.. => Self { registers: 192 << 10, register_step: 24, ..rdna },
            _ => Self { register_step: 16, ..rdna },
        }
    }

    /// An Xe-core. It has several vector `engines`, and each holds `waves_each` waves with 128 registers to a thread.
    /// From the Arc cards on, which hold eight, a kernel can have twice the registers for half the waves.
    pub const fn intel(engines: u32, waves_each: u32, wave: u32) -> Self {
        let threads = engines * waves_each * wave;
        Self {
            registers: 128 * threads,
            threads,
            wave,
            parts: engines,
            register_step: 128,
            max_thread_registers: if waves_each >= 8 { 256 } else { 128 },
            local_in_powers_of_two: true,
            ..Self::unknown(if engines * wave >= 128 { 128 << 10 } else { 64 << 10 })
        }
    }

    /// The number of such groups that the unit holds at once, which is 0 if not even one fits.
    pub fn groups(&self, threads: u32, registers_per_thread: u32, local_bytes: u32) -> u32 {
        let registers = registers_per_thread.clamp(1, self.max_thread_registers).next_multiple_of(self.register_step);
        let waves_by_registers = self.registers / self.parts / (registers * self.wave) * self.parts;
        let by_waves = waves_by_registers.min(self.threads / self.wave) / threads.div_ceil(self.wave).max(1);
        let local_bytes = if self.local_in_powers_of_two { local_bytes.next_power_of_two() } else { local_bytes };
        let by_local_memory = self.local_bytes / (local_bytes + self.reserved_local_bytes).max(1);
        by_waves.min(by_local_memory).min(self.max_groups)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_limits_the_groups() {
        let units = [Unit::nvidia(90), Unit::nvidia(75), Unit::nvidia(89), Unit::amd(0x906), Unit::amd(0x1100)];
        assert_eq!(units.map(|unit| unit.groups(128, 128, 25 << 10)), [4, 2, 3, 2, 5]);
        assert_eq!(units.map(|unit| unit.groups(256, 243, 0)), [1, 1, 1, 1, 2]);
        assert_eq!(units.map(|unit| unit.groups(512, 16, 0)), [4, 2, 3, 5, 4]);
        assert_eq!(Unit::nvidia(90).groups(1024, 128, 0), 0);
    }

    #[test]
    fn an_arc_card_trades_groups_for_registers() {
        let arc = Unit::intel(16, 8, 8);
        assert_eq!([arc.groups(256, 128, 24 << 10), arc.groups(256, 129, 24 << 10)], [4, 2]);
        assert_eq!(arc.groups(256, 128, 33 << 10), 2);
    }
}
