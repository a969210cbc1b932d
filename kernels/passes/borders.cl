// Finishes the first row of each run, where the carry is not fused.

KERNEL borders(ROW_PARAMETERS, CARRY_PARAMETERS) {
  DECLARE_ROWS(rows);
  const uint run = runOf(groupIndex()), row = firstRowOf(run);
#if CHECKED
  local int sumsOfGroup[4];
  Sums sums = {checkWeights, 0, 0};
  Terms terms;
  clearSums(sumsOfGroup, rows.thread);
#endif
  awaitPreviousKernel();
  WordPair words[POINTS];
  FOR_EACH_POINT(p, rows.thread) {
    const Carry carry = loadCarry(borderCarries + borderIndex(&rows, run, p));
    const WordPair before = loadBorderWords(&rows, row, p);
    words[p] = addLateCarry(before, carry, &rows, row, p);
    IF_CHECKED(addLateChange(&sums, &terms, positionOf(&rows, row, p), before, words[p], carry));
  }
  globalBarrier();  // The row's frequencies are about to replace its words.
  finishRow(words, &rows, row, &given, result);
  IF_CHECKED(publishSums(&sums, sumsOfGroup, sumLog + 4 * given.logSlot, rows.thread));
}
