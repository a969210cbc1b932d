//! How much of a device's memory may be taken.
//!
//! A failed allocation cannot be relied on to say so. Windows serves one that does not fit from the host's memory, and
//! the work then goes on at a fraction of its speed.

use sysinfo::{MemoryRefreshKind, RefreshKind, System};

use super::{Device, Vendor, sensors};

const GLOBAL_FREE_MEMORY_AMD: u32 = 0x4039;
/// The memory that is left to the Windows desktop, which grows as windows open. A small card leaves an eighth of its memory.
const WINDOWS_HEADROOM: u64 = 1 << 30;

impl Device {
    /// The bytes that are free, together with the `held` bytes that the caller has taken already.
    pub fn usable_memory(&self, held: u64) -> u64 {
        usable(self.capabilities.memory_bytes, self.free_memory(), held, cfg!(windows))
    }

    fn free_memory(&self) -> Option<u64> {
        match self.capabilities.vendor {
            _ if self.capabilities.is_built_in || self.capabilities.is_cpu => {
                let only_memory = RefreshKind::nothing().with_memory(MemoryRefreshKind::nothing().with_ram());
                Some(System::new_with_specifics(only_memory).ok()?.available_memory()).filter(|&bytes| bytes > 0)
            }
            Vendor::Nvidia { .. } => sensors::nvidia_free_memory(self.pci.as_deref()?),
            Vendor::Amd { .. } => {
                // The answer is in kilobytes: first all that is free, then the largest block.
                let answer = self.raw.get_data(GLOBAL_FREE_MEMORY_AMD).ok()?;
                Some((usize::from_ne_bytes(*answer.first_chunk()?) as u64) << 10)
            }
            Vendor::Intel | Vendor::Other => None,
        }
    }
}

fn usable(total: u64, free: Option<u64>, held: u64, on_windows: bool) -> u64 {
    let headroom = if on_windows { WINDOWS_HEADROOM.min(total / 8) } else { 0 };
    free.map_or(total, |free| total.min(free + held)).saturating_sub(headroom)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_other_programs_hold_is_left_to_them() {
        let megabytes = |total: u64, free: Option<u64>, held: u64, on_windows| {
            usable(total << 20, free.map(|free| free << 20), held << 20, on_windows) >> 20
        };
        assert_eq!(megabytes(12_288, Some(5000), 0, false), 5000);
        assert_eq!(megabytes(12_288, Some(5000), 2000, true), 7000 - 1024);
        assert_eq!(megabytes(12_288, Some(100), 0, true), 0);
        assert_eq!([false, true].map(|on_windows| megabytes(4096, None, 2000, on_windows)), [4096, 3584]);
    }
}
