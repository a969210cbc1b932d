// Carries go from a point to the same column of the next row, so a group keeps them in each thread along its run.
// Only the first row of a run needs another group's. That row is a border: one group leaves its words and the other
// its carries, and the row is finished when both are there.

// A step may also multiply the product by `factor`, and subtract 2^bit from one word. `logSlot` is where its sums go.
typedef struct { uint factor, row, wordOfRow, bit, logSlot; } Extra;

// Only a CHECKED kernel has step_check.cl. These give it a further statement, and a further parameter or argument.
#if CHECKED
#define IF_CHECKED(statement) statement
#define AND_IF_CHECKED(item) , item
#else
#define IF_CHECKED(statement)
#define AND_IF_CHECKED(item)
#endif

// A recorded launch cannot be given a new value, so with TABLED a step has a slot in a table of them.
#define CARRY_PARAMETERS \
  global WordPair *result, volatile global CarryPiece *borderCarries, volatile global uint *arrivals, \
  global uint *worstRoundoff, const Extra given, global const Extra *extras, uint slot \
  AND_IF_CHECKED(global const int2 *restrict checkWeights) AND_IF_CHECKED(global int *sumLog)

FN Word roundAndCarry(const Point *x, uint parity, Carry *carry, const Rows *rows, uint row, uint p, uint factor,
                      uint *worst) {
  const uint bits = bitsOf(rows, row, p, parity);
  return takeWord(x->lanes, parity, rows->weights, positionOf(rows, row, p), bits, factor, carry, worst);
}

// A late carry stops in the second word, which may end up a little too large. The range of a length allows for that.
FN WordPair addLateCarry(WordPair words, Carry carry, const Rows *rows, uint row, uint p) {
  return addCarry(words, carry, bitsOf(rows, row, p, 0));
}

// A border's words wait where its frequencies were, so they need no room of their own in the cache.
FN void storeBorderWords(const Rows *rows, uint row, uint p, WordPair words) {
  parkWords(rows->data + rowOffset(row), firstColumnOf(rows, p), p % RADIX_0 * strideOf(0), words);
}

FN WordPair loadBorderWords(const Rows *rows, uint row, uint p) {
  return parkedWords(rows->data + rowOffset(row), firstColumnOf(rows, p), p % RADIX_0 * strideOf(0));
}

FN uint borderIndex(const Rows *rows, uint run, uint p) { return run * CARRY_PIECES * WIDTH + columnOf(rows, p); }

// The last row carries into the first, one column on.
FN uint borderIndexOfCarry(const Rows *rows, uint run, uint p) {
  return run == 0 ? (columnOf(rows, p) + 1) % WIDTH : borderIndex(rows, run, p);
}

// Hands on a row whose carries are all in: to the next step, or as words at the end of a chain.
FN void finishRow(WordPair *words, const Rows *rows, uint row, const Extra *extra, global WordPair *result) {
  if (row == extra->row) {
    rarely();
    FOR_EACH_POINT(p, rows->thread) {
      if (extra->wordOfRow == 2 * columnOf(rows, p)) words[p].x = minusBit(words[p].x, extra->bit);
      if (extra->wordOfRow == 2 * columnOf(rows, p) + 1) words[p].y = minusBit(words[p].y, extra->bit);
    }
  }
  if (TO_WORDS) {
    FOR_EACH_POINT(p, rows->thread) result[row * WIDTH + columnOf(rows, p)] = words[p];
    localBarrier();  // The next row's first exchange writes slots that other threads read last.
  } else {
    transformAndStore(words, rows, row);
  }
}
