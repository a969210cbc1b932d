// All that differs between vendors. The host puts a header of constants before these files, and builds one kernel
// to a program, so that each has its own constants and its own register cap.

#define FN static inline __attribute__((always_inline))
#define DONT_UNROLL _Pragma("unroll 1")

#ifdef __AMDGCN__  // Its compiler takes the plain request for a hint, and passes it over in the carry of six lanes.
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("unroll")
#endif

// Unrolls a loop whose count is constant only after inlining. Arrays stay in registers only if all such loops vanish.
#define UP_TO(i, count, most) UNROLL for (uint i = 0; i < (most); ++i) if (i < (count))

#if NVIDIA  // Its compiler ignores the register cap of a kernel that states its group size.
#define KERNEL kernel void
#elif AMD_WAVES  // Its compiler then keeps to the registers that leave room for AMD_WAVES waves.
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1), amdgpu_waves_per_eu(AMD_WAVES))) void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) void
#endif

// The remainder tells the compiler the range.
FN uint threadIndex() { return (uint) get_local_id(0) % GROUP_SIZE; }
FN void localBarrier() { barrier(CLK_LOCAL_MEM_FENCE); }
FN void globalBarrier() { barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE); }

#if PTX

// OpenCL's own functions add offsets from registers that CUDA does not set.
FN uint groupIndex() {
  uint index;
  __asm("mov.u32 %0, %%ctaid.x;" : "=r"(index));
  return index;
}

FN uint groupCount() {
  uint count;
  __asm("mov.u32 %0, %%nctaid.x;" : "=r"(count));
  return count;
}

// Orders, as other groups see them, this thread's global accesses and those that a barrier has shown it.
// NVIDIA's mem_fence does not.
FN void deviceFence() {
#if PTX >= 70
  __asm volatile("fence.acq_rel.gpu;" ::: "memory");
#else
  __asm volatile("membar.gl;" ::: "memory");
#endif
}

// The thread's index, in a form that the compiler takes for a new value. It then reads twiddles and computes addresses
// anew. If it kept those of the transform before, they would not fit in the registers.
FN uint threadIndexAfresh() {
  uint index;
  __asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index % GROUP_SIZE;
}

// Forces the value to be computed here. The compiler would put that off until it is used, and spill all that goes into it.
FN uint computedNow(uint value) {
  __asm volatile("" : "+r"(value));
  return value;
}

// Keeps a rare branch from being turned into instructions that always run.
FN void rarely() { __asm volatile(""); }

FN int signedLowBits(int value, uint bits) {
  int low;
#if PTX >= 70
  __asm("szext.wrap.s32 %0, %1, %2;" : "=r"(low) : "r"(value), "r"(bits));
#else
  __asm("bfe.s32 %0, %1, 0, %2;" : "=r"(low) : "r"(value), "r"(bits));
#endif
  return low;
}

// From Maxwell on this is one instruction, which the compiler does not find when both are constants.
FN uint maskAndSet(uint value, uint mask, uint bits) {
#if PTX >= 50
  __asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(value) : "r"(mask), "r"(bits));
  return value;
#else
  return (value & mask) | bits;
#endif
}

// The assembler makes two instructions of a product with a plain minus in it, so this hides the minus from it. The
// second index of a group is always 0.
FN int minusForProduct(int a) {
  int zero;
  __asm("mov.u32 %0, %%ctaid.y;" : "=r"(zero));
  return zero - a;
}

// Written in halves, this becomes one instruction. The assembler takes a chain of `mad.wide` apart into more.
FN long addSignedProduct(long sum, int a, int b) {
  __asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.s32 low, %1, %2, low;"
        " madc.hi.s32 high, %1, %2, high; mov.b64 %0, {low, high}; }" : "+l"(sum) : "r"(a), "r"(b));
  return sum;
}

FN long addUnsignedProduct(long sum, uint a, uint b) {
  __asm("{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc.u32 low, %1, %2, low;"
        " madc.hi.u32 high, %1, %2, high; mov.b64 %0, {low, high}; }" : "+l"(sum) : "r"(a), "r"(b));
  return sum;
}

#else

FN uint groupIndex() { return get_group_id(0); }
FN uint groupCount() { return get_num_groups(0); }

// This fence is enough on a CPU. On other devices the host picks the unfused carry, which needs no fence.
FN void deviceFence() { mem_fence(CLK_GLOBAL_MEM_FENCE); }
FN void rarely() {}
FN int signedLowBits(int value, uint bits) { return (int) ((uint) value << (32 - bits)) >> (32 - bits); }
FN uint maskAndSet(uint value, uint mask, uint bits) { return (value & mask) | bits; }
FN int minusForProduct(int a) { return -a; }
FN long addSignedProduct(long sum, int a, int b) { return (ulong) sum + (long) a * b; }
FN long addUnsignedProduct(long sum, uint a, uint b) { return sum + (ulong) a * b; }

FN uint computedNow(uint value) {
#if AMD_ASSEMBLY
  __asm volatile("" : "+v"(value));
#endif
  return value;
}

FN uint threadIndexAfresh() { return computedNow(get_local_id(0)) % GROUP_SIZE; }

#endif

FN uint globalIndex() { return groupIndex() * GROUP_SIZE + threadIndex(); }

// Flips a flag once other groups can see what this thread has written, or seen through a barrier. It gives the old value.
// A whole fence would also empty the first-level cache, and with it the tables of all groups in the unit.
FN uint flipAfterWrites(volatile global uint *flag) {
#if PTX >= 70
  uint old;
  __asm volatile("atom.release.gpu.global.xor.b32 %0, [%1], 1;" : "=r"(old) : "l"(flag) : "memory");
  return old;
#else
  deviceFence();
  return atomic_xor(flag, 1);
#endif
}

// Clears a flag, and gives the old value. If it was set, later reads see what was written before it was flipped.
// A whole fence would also wait for this thread's own writes.
FN uint clearBeforeReads(volatile global uint *flag) {
  uint old;
#if PTX >= 70
  __asm volatile("atom.acquire.gpu.global.exch.b32 %0, [%1], 0;" : "=r"(old) : "l"(flag) : "memory");
#else
  old = atomic_xchg(flag, 0);
  if (old) deviceFence();
#endif
  return old;
}

// A barrier for the threads of one warp, where the device has that.
FN void warpBarrier() {
#if PTX >= 70
  __asm volatile("bar.warp.sync 0xffffffff;" ::: "memory");
#else
  localBarrier();
#endif
}

// Under CUDA a kernel may start before the last one's writes are done. Until this call, it may read only the tables.
FN void awaitPreviousKernel() {
#if PTX >= 90
  __asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Starts to bring a multiple of 16 bytes into the second-level cache. Only Hopper and later cards can.
FN void fetchEarly(global const void *p, uint bytes) {
#if PTX >= 90
  __asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(p), "r"(bytes));
#endif
}

// Starts to bring the 64 bytes at one address into that cache, which any NVIDIA card can do.
FN void fetchPieceEarly(global const void *p) {
#if PTX
  __asm volatile("prefetch.global.L2 [%0];" :: "l"(p));
#endif
}
