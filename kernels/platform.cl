// All that differs between vendors. The host puts a header of constants before these files, and builds one kernel
// to a program, so that each has its own constants and its own register cap.

#define FN static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define DONT_UNROLL _Pragma("unroll 1")

// Unrolls a loop whose count is constant only after inlining. Arrays stay in registers only if all such loops vanish.
#define UP_TO(i, count, most) UNROLL for (uint i = 0; i < (most); ++i) if (i < (count))

#if NVIDIA  // Its compiler ignores the register cap of a kernel that states its group size.
#define KERNEL kernel void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(THREADS, 1, 1))) void
#endif

// The remainder tells the compiler the range.
FN uint threadIndex() { return (uint) get_local_id(0) % THREADS; }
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

// The compiler cannot tell that this is the same index again, so it reads twiddles and computes addresses anew. Held
// over from the transform before, they would not fit in the registers.
FN uint threadIndexAfresh() {
  uint index;
  __asm volatile("mov.u32 %0, %%tid.x;" : "=r"(index));
  return index % THREADS;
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

// One instruction, which the compiler does not find when both are constants.
FN uint maskAndSet(uint value, uint mask, uint bits) {
  __asm("lop3.b32 %0, %0, %1, %2, 0xea;" : "+r"(value) : "r"(mask), "r"(bits));
  return value;
}

// Written in halves, each becomes one instruction. The assembler takes a chain of `mad.wide` apart into more.
#define ADD_PRODUCT(type) \
  "{ .reg .b32 low, high; mov.b64 {low, high}, %0; mad.lo.cc." type " low, %1, %2, low;" \
  " madc.hi." type " high, %1, %2, high; mov.b64 %0, {low, high}; }"

FN long addSignedProduct(long sum, int a, int b) {
  __asm(ADD_PRODUCT("s32") : "+l"(sum) : "r"(a), "r"(b));
  return sum;
}

FN ulong addUnsignedProduct(ulong sum, uint a, uint b) {
  __asm(ADD_PRODUCT("u32") : "+l"(sum) : "r"(a), "r"(b));
  return sum;
}

#else

FN uint groupIndex() { return get_group_id(0); }
FN uint groupCount() { return get_num_groups(0); }

// Enough on a CPU. On other devices the host picks the unfused carry, which needs no fence.
FN void deviceFence() { mem_fence(CLK_GLOBAL_MEM_FENCE); }
FN uint threadIndexAfresh() { return threadIndex(); }
FN void rarely() {}
FN int signedLowBits(int value, uint bits) { return (int) ((uint) value << (32 - bits)) >> (32 - bits); }
FN uint maskAndSet(uint value, uint mask, uint bits) { return (value & mask) | bits; }
FN long addSignedProduct(long sum, int a, int b) { return (ulong) sum + (long) a * b; }
FN ulong addUnsignedProduct(ulong sum, uint a, uint b) { return sum + (ulong) a * b; }

#endif

FN uint globalIndex() { return groupIndex() * THREADS + threadIndex(); }

// Under CUDA a kernel may start before the last one's writes are done. Until this call, it may read only the tables.
FN void awaitPreviousKernel() {
#if PTX >= 90
  __asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

// Loads and stores of data that is used once a pass, and should not push the tables out of the first-level cache.
#if CACHE

FN ulong2 streamIn(global const ulong2 *p) {
  ulong x, y;
  __asm volatile("ld.global.cg.v2.b64 {%0, %1}, [%2];" : "=l"(x), "=l"(y) : "l"(p));
  return (ulong2) (x, y);
}

FN ulong streamWordIn(global const ulong *p) {
  ulong x;
  __asm volatile("ld.global.cg.b64 %0, [%1];" : "=l"(x) : "l"(p));
  return x;
}

FN void streamWordOut(global ulong *p, ulong x) {
  __asm volatile("st.global.cg.b64 [%0], %1;" :: "l"(p), "l"(x) : "memory");
}

#else

FN ulong2 streamIn(global const ulong2 *p) { return *p; }
FN ulong streamWordIn(global const ulong *p) { return *p; }
FN void streamWordOut(global ulong *p, ulong x) { *p = x; }

#endif

// With KEEP, the second-level cache holds on to what it is asked to `keep`, and lets the rest go first.
#if KEEP

FN ulong cachePolicy(bool keep) {
  ulong last, first;
  __asm("createpolicy.fractional.L2::evict_last.b64 %0;" : "=l"(last));
  __asm("createpolicy.fractional.L2::evict_first.b64 %0;" : "=l"(first));
  return keep ? last : first;
}

FN ulong2 streamThrough(global const ulong2 *p) {
  ulong x, y;
  __asm volatile("ld.global.L1::no_allocate.L2::cache_hint.v2.b64 {%0, %1}, [%2], %3;"
                 : "=l"(x), "=l"(y) : "l"(p), "l"(cachePolicy(false)));
  return (ulong2) (x, y);
}

FN void streamOut(global ulong2 *p, ulong2 v, bool keep) {
  __asm volatile("st.global.L1::no_allocate.L2::cache_hint.v2.b64 [%0], {%1, %2}, %3;"
                 :: "l"(p), "l"(v.x), "l"(v.y), "l"(cachePolicy(keep)) : "memory");
}

#else

FN ulong2 streamThrough(global const ulong2 *p) { return streamIn(p); }

FN void streamOut(global ulong2 *p, ulong2 v, bool keep) {
#if CACHE
  __asm volatile("st.global.cg.v2.b64 [%0], {%1, %2};" :: "l"(p), "l"(v.x), "l"(v.y) : "memory");
#else
  *p = v;
#endif
}

#endif

// Starts to bring a multiple of 16 bytes into the second-level cache.
FN void fetchEarly(global const void *p, uint bytes) {
#if PTX >= 90
  __asm volatile("cp.async.bulk.prefetch.L2.global [%0], %1;" :: "l"(p), "r"(bytes));
#endif
}
