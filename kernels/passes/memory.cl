// The memory test. A cell's pattern depends on its address, so that a write that lands elsewhere shows too.

KERNEL testMemory(global uint *cells, global uint *errors, uint count, uint seed, uint complement, uint verify) {
  uint wrong = 0;
  for (uint i = globalIndex(); i < count; i += groupCount() * GROUP_SIZE) {
    uint pattern = (i + seed) * 0x9e3779b1;
    pattern = (pattern ^ pattern >> 15) * 0x85ebca6b ^ complement;
    if (verify) wrong += cells[i] != pattern; else cells[i] = pattern;
  }
  if (wrong) atomic_add(errors, wrong);
}
