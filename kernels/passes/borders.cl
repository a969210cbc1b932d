// Finishes the first row of each run, where the carry is not fused.

KERNEL borders(ROW_PARAMETERS, CARRY_PARAMETERS) {
  DECLARE_ROWS(rows);
  const uint run = runOf(groupIndex()), row = firstRowOf(run);
  awaitPreviousKernel();
  WordPair words[POINTS];
  FOR_EACH_POINT(p, rows.thread) {
    const Carry carry = loadCarry(borderCarries + borderIndex(&rows, run, p));
    words[p] = addLateCarry(loadBorderWords(&rows, row, p), carry, &rows, row, p);
  }
  globalBarrier();  // The row's frequencies are about to replace its words.
  finishRow(words, &rows, row, &given, result);
}
