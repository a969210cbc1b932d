// Numbers on their way across the bus. The device keeps them row by row, and the host in their natural order.

#define ALL_POINTS (WIDTH * HEIGHT)

FN uint storedAt(uint point) { return point % HEIGHT * WIDTH + point / HEIGHT; }

// Copies `count` points from point `first` on, round the end if need be, between a number and the buffer that crosses
// the bus. The two words of a point are WORD_LIMBS pairs of limbs. It adds to `checksum` what the host computes too.
KERNEL transfer(global uint2 *number, global uint2 *crossing, global uint *checksum, uint first, uint count,
                uint toHost) {
  local uint groupSum;
  awaitPreviousKernel();
  if (threadIndex() == 0) groupSum = 0;
  localBarrier();
  uint sum = 0;
  for (uint i = globalIndex(); i < count * WORD_LIMBS; i += groupCount() * GROUP_SIZE) {
    global uint2 *stored = number + (storedAt((first + i / WORD_LIMBS) % ALL_POINTS) * WORD_LIMBS + i % WORD_LIMBS);
    const uint2 limbs = toHost ? *stored : crossing[i];
    *(toHost ? crossing + i : stored) = limbs;
    sum += (limbs.x + 1) * (4 * i + 1) + (limbs.y + 1) * (4 * i + 3);
  }
  atomic_add(&groupSum, sum);
  localBarrier();
  if (threadIndex() == 0) atomic_add(checksum, groupSum);
}
