// Numbers on their way across the bus. The device keeps them row by row, and the host in their natural order.

#define ALL_POINTS (WIDTH * HEIGHT)

FN uint storedAt(uint point) { return point % HEIGHT * WIDTH + point / HEIGHT; }

FN uint termOf(long word) { return (uint) word + 3 * (uint) (word >> 32) + 1; }

// Copies `count` points from point `first` on, round the end if need be, between a number and the buffer that crosses
// the bus. It adds to `checksum` what the host computes on its side.
KERNEL transfer(global WordPair *number, global WordPair *crossing, global uint *checksum, uint first, uint count,
                uint toHost) {
  local uint groupSum;
  awaitPreviousKernel();
  if (threadIndex() == 0) groupSum = 0;
  localBarrier();
  uint sum = 0;
  for (uint i = globalIndex(); i < count; i += groupCount() * GROUP_SIZE) {
    global WordPair *stored = number + storedAt((first + i) % ALL_POINTS);
    const WordPair words = toHost ? *stored : crossing[i];
    *(toHost ? crossing + i : stored) = words;
    sum += termOf(words.x) * (4 * i + 1) + termOf(words.y) * (4 * i + 3);
  }
  atomic_add(&groupSum, sum);
  localBarrier();
  if (threadIndex() == 0) atomic_add(checksum, groupSum);
}
