// Finishes the first row of each run, where the carry is not fused.

KERNEL borders(ROW_PARAMETERS, CARRY_PARAMETERS) {
  local Slot slots[SLOTS];
  const Rows rows = ROWS_FROM_PARAMETERS(slots);
  const uint run = runOf(groupIndex()), row = firstRowOf(run);
  awaitPreviousKernel();
  WordPair words[POINTS];
  FOR_EACH_POINT(p, rows.thread) {
    const uint index = borderIndex(&rows, run, p);
    words[p] = addLateCarry(unpack(borderWords[index]), borderCarries[index], &rows, row, p);
  }
  finishRow(words, &rows, row, &given, result);
}
