// Starts a chain: from a number's words to the frequencies of its rows.

KERNEL rowsIn(ROW_PARAMETERS, global const WordPair *number) {
  DECLARE_ROWS(rows);
  const uint row = groupIndex() / BLOCK * BLOCK + rowStoredAt(groupIndex() % BLOCK);
  awaitPreviousKernel();
  WordPair words[POINTS];
  FOR_EACH_POINT(p, rows.thread) words[p] = number[row * WIDTH + columnOf(&rows, p)];
  transformAndStore(words, &rows, row);
}
