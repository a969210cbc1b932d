// Carries go from a point to the same column of the next row, so a group keeps them in each thread along its run.
// Only the first row of a run needs another group's. That row is a border: one group leaves its words and the other
// its carries, and the row is finished when both are there.

#if WIDE_CARRY
typedef long Carry;
#else
typedef int Carry;
#endif

// A run is the consecutive rows that one group takes; a segment is cut into RUNS of them.
#define ALL_RUNS (HEIGHT / SEGMENT * RUNS)

FN uint firstRowOf(uint run) { return run * SEGMENT / RUNS; }

// Neighbouring groups take the runs that share tiles.
FN uint runOf(uint group) {
  const uint block = group / (TILE_ROWS * RUNS), within = group % (TILE_ROWS * RUNS);
  return (block * TILE_ROWS + within % TILE_ROWS) * RUNS + within / TILE_ROWS;
}

// What a step does besides the product: `factor` times it, less `amount` in one word.
typedef struct { uint factor; uint row, wordOfRow; Word amount; } Extra;

#define CARRY_PARAMETERS \
  global WordPair *result, volatile global long *borderWords, volatile global long *borderCarries, \
  volatile global uint *arrivals, global uint *worstRoundoff, const Extra extra

FN WordPair roundAndCarry(Elem x, Carry *carry, const Rows *rows, uint row, uint p, uint factor, uint *worst) {
  long rest;
  const long low = unweigh(x.x, weightOf(rows, row, p, 0), worst);
  const long high = unweigh(x.y, weightOf(rows, row, p, 1), worst);
  const Word lowWord = splitWord(low * factor + *carry, bitsOf(rows, row, p, 0), &rest);
  const Word highWord = splitWord(high * factor + (Carry) rest, bitsOf(rows, row, p, 1), &rest);
  *carry = rest;
  return (WordPair) (lowWord, highWord);
}

// A late carry stops in the second word, which may end up a little too large. The range of a length allows for that.
FN WordPair addLateCarry(WordPair words, long carry, const Rows *rows, uint row, uint p) {
  long rest;
  const Word lowWord = splitWord(words.x + carry, bitsOf(rows, row, p, 0), &rest);
  return (WordPair) (lowWord, words.y + (Word) rest);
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
      if (extra->wordOfRow == 2 * columnOf(rows, p)) words[p].x -= extra->amount;
      if (extra->wordOfRow == 2 * columnOf(rows, p) + 1) words[p].y -= extra->amount;
    }
  }
  if (TO_WORDS) {
    FOR_EACH_POINT(p, rows->thread) result[row * WIDTH + columnOf(rows, p)] = words[p];
    localBarrier();  // The next row's first exchange writes slots that other threads read last.
  } else {
    transformAndStore(words, rows, row);
  }
}
