// Carries go from a point to the same column of the next row, so a group keeps them in each thread along its run.
// Only the first row of a run needs another group's. That row is a border: one group leaves its words and the other
// its carries, and the row is finished when both are there.

#if WIDE_CARRY || WORD_BITS > 32
typedef long Carry;
#else
typedef int Carry;
#endif

// What a step does besides the product: `factor` times it, less 2^bit in one word.
typedef struct { uint factor, row, wordOfRow, bit; } Extra;

// A recorded launch cannot be given a new value, so with TABLED a step has a slot in a table of them.
#define CARRY_PARAMETERS \
  global WordPair *result, volatile global long *borderCarries, volatile global uint *arrivals, \
  global uint *worstRoundoff, const Extra given, global const Extra *extras, uint slot

FN Word roundAndCarry(const Point *x, uint parity, Carry *carry, const Rows *rows, uint row, uint p, uint factor,
                      uint *worst) {
  long rest = *carry;
  const uint bits = bitsOf(rows, row, p, parity);
  const Word word = takeWord(x->lanes, parity, rows->weights, positionOf(rows, row, p), bits, factor, &rest, worst);
  *carry = rest;
  return word;
}

// A late carry stops in the second word, which may end up a little too large. The range of a length allows for that.
FN WordPair addLateCarry(WordPair words, long carry, const Rows *rows, uint row, uint p) {
  long rest;
  const Word lowWord = splitWord(words.x + carry, bitsOf(rows, row, p, 0), &rest);
  return (WordPair) (lowWord, words.y + (Word) rest);
}

// Column `first + step` of a row, written so that a constant step needs no register where it is whole tiles.
FN global Elem *pointAfter(global Elem *row, uint first, uint step) {
  const uint inTile = step % TILE_COLUMNS;
  return row + columnOffset(first + inTile) + columnOffset(step - inTile);
}

// A border's words wait where its frequencies were, so they need no room of their own in the cache. Doubles have two
// pairs of words in a point. With integers a pair takes two points, in the first two lanes by turns.
FN volatile global PackedPair *borderWordsAt(const Rows *rows, uint row, uint p) {
  const uint first = firstColumnOf(rows, p), step = p % RADIX_0 * strideOf(0), which = first % 2;
  global Elem *start = rows->data + rowOffset(row);
  if (LANES == 1) return (global PackedPair *) pointAfter(start, first / 2, step / 2) + which;
  return (global PackedPair *) pointAfter(start + which * LANE_POINTS, first - which, step);
}

FN uint borderIndex(const Rows *rows, uint run, uint p) { return run * WIDTH + columnOf(rows, p); }

// The last row carries into the first, one column on.
FN uint borderIndexOfCarry(const Rows *rows, uint run, uint p) {
  return run == 0 ? (columnOf(rows, p) + 1) % WIDTH : borderIndex(rows, run, p);
}

// Hands on a row whose carries are all in: to the next step, or as words at the end of a chain.
FN void finishRow(WordPair *words, const Rows *rows, uint row, const Extra *extra, global WordPair *result) {
  if (row == extra->row) {
    rarely();
    FOR_EACH_POINT(p, rows->thread) {
      if (extra->wordOfRow == 2 * columnOf(rows, p)) words[p].x -= (Word) 1 << extra->bit;
      if (extra->wordOfRow == 2 * columnOf(rows, p) + 1) words[p].y -= (Word) 1 << extra->bit;
    }
  }
  if (TO_WORDS) {
    FOR_EACH_POINT(p, rows->thread) result[row * WIDTH + columnOf(rows, p)] = words[p];
    localBarrier();  // The next row's first exchange writes slots that other threads read last.
  } else {
    transformAndStore(words, rows, row);
  }
}
