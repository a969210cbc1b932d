// The third pass, for columns too long for one group: their first stage alone, which cuts them into MIDDLE bands.

KERNEL middle(global ulong2 *data, global const Root *restrict twiddles) {
  awaitPreviousKernel();
  const uint index = globalIndex(), within = index % (TILE_ROWS * WIDTH);
  if (index >= BAND * WIDTH) return;
  const Points first = advance(pointsIn(data, DATA_POINTS), index / (TILE_ROWS * WIDTH) * PITCH + within);
  global const Root *roots = twiddles + (within / TILE * TILE_COLUMNS + within % TILE_COLUMNS);

  Elem x[16];
  UNROLL for (uint i = 0; i < MIDDLE; ++i) x[i] = loadElem(advance(first, i * rowOffset(BAND)));
  if (DIRECTION == INVERSE) dft(x, MIDDLE, INVERSE);
  x[0] = reduce(x[0]);
  UNROLL for (uint i = 1; i < MIDDLE; ++i) x[i] = twiddle(x[i], roots[i * WIDTH], DIRECTION);
  if (DIRECTION == FORWARD) dft(x, MIDDLE, FORWARD);
  UNROLL for (uint i = 0; i < MIDDLE; ++i) storeElem(advance(first, i * rowOffset(BAND)), x[i], false);
}
