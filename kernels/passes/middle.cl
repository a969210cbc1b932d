// The third pass, for columns too long for one group: their first stage alone, which cuts them into MIDDLE bands.

#define GROUPS_OF_A_LANE ((BAND * WIDTH - 1) / GROUP_SIZE + 1)

KERNEL middle(global Elem *data, global const Root *restrict twiddles) {
  awaitPreviousKernel();
  const uint lane = groupIndex() / GROUPS_OF_A_LANE % LANES;
  const uint index = globalIndex() - lane * GROUPS_OF_A_LANE * GROUP_SIZE, within = index % (TILE_ROWS * WIDTH);
  if (index >= BAND * WIDTH) return;
  global Elem *first = data + (lane * LANE_POINTS + index / (TILE_ROWS * WIDTH) * PITCH + within);
  global const Root *roots = twiddles + (lane * MIDDLE * WIDTH + within / TILE * TILE_COLUMNS + within % TILE_COLUMNS);

  Elem x[16];
  UNROLL for (uint i = 0; i < MIDDLE; ++i) x[i] = streamIn(first + i * rowOffset(BAND));
  if (DIRECTION == INVERSE) dft(x, MIDDLE, INVERSE, lane);
  x[0] = reduce(x[0], lane);
  UNROLL for (uint i = 1; i < MIDDLE; ++i) x[i] = twiddle(x[i], roots[i * WIDTH], DIRECTION, lane);
  if (DIRECTION == FORWARD) dft(x, MIDDLE, FORWARD, lane);
  UNROLL for (uint i = 0; i < MIDDLE; ++i) streamOut(first + i * rowOffset(BAND), x[i], false);
}
