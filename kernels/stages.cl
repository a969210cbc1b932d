// The stages of a line, forward and back.

// From stage MULTIPLY_FROM on, r^(4a + b) is the product of r^4a and r^b: fewer loads, and a little more round-off.
FN Root twiddleOf(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  if (MULTIPLY_FROM == STAGES || stage < MULTIPLY_FROM || i < 4 || i % 4 == 0) {
    return readTwiddle(line, stage, turn, i, direction);
  }
  const Root coarse = readTwiddle(line, stage, turn, i / 4 * 4, direction);
  return rootProduct(coarse, readTwiddle(line, stage, turn, i % 4, direction));
}

// The twiddles reduce all points but the first, for the DFT of this stage or, going back, of the next.
FN void runStage(Elem *x, const Line *line, uint thread, uint stage, Direction direction) {
  const uint radix = radixOf(stage);
  FOR_EACH_TURN(j, thread, stage) {
    const uint turn = turnOf(thread, stage, j);
    Elem *y = x + j * radix;
    if (direction == FORWARD) adjust(y, line, stage, turn, FORWARD); else dft(y, radix, INVERSE);
    if (stage >= TWIDDLE_FROM) {
      y[0] = reduce(y[0]);
      UP_TO(i, radix, MOST_RADIX) if (i > 0) {
        y[i] = twiddle(y[i], twiddleOf(line, stage, turn, i, direction), direction);
      }
    }
    if (direction == FORWARD) dft(y, radix, FORWARD); else adjust(y, line, stage, turn, INVERSE);
  }
}

// The stages from ROLL_FROM to ROLL_TO have one radix, and one turn for every thread. They share their arithmetic in a
// loop, since a kernel that overflows the instruction cache runs at half the speed. The rest is still written out.
#define IF_AT(number, stage, statement) \
  if (number >= ROLL_FROM && number <= ROLL_TO && stage == number) { const uint stage = number; statement; }
#define WITH_CONSTANT(stage, statement) \
  { IF_AT(0, stage, statement) IF_AT(1, stage, statement) IF_AT(2, stage, statement) IF_AT(3, stage, statement) }

FN void runRolledStage(Elem *x, const Line *line, uint thread, uint stage, Direction direction) {
  const uint radix = radixOf(ROLL_FROM);
  Twiddles twiddles = twiddlesOf(line, ROLL_TO, thread, direction);
  WITH_CONSTANT(stage, twiddles = twiddlesOf(line, stage, thread, direction))
  if (direction == FORWARD) WITH_CONSTANT(stage, adjust(x, line, stage, thread, FORWARD)) else dft(x, radix, INVERSE);
  if (ROLL_FROM >= TWIDDLE_FROM || stage >= TWIDDLE_FROM) {
    x[0] = reduce(x[0]);
    UP_TO(i, radix, MOST_RADIX) if (i > 0) x[i] = twiddle(x[i], twiddles.first[i * twiddles.stride], direction);
  }
  if (direction == FORWARD) dft(x, radix, FORWARD); else WITH_CONSTANT(stage, adjust(x, line, stage, thread, INVERSE))
}

FN void runRolledStages(Elem *x, const Line *line, local Slot *slots, uint thread, Direction direction) {
  const uint step = direction == FORWARD ? 1 : -1, last = direction == FORWARD ? ROLL_TO : ROLL_FROM;
  DONT_UNROLL for (uint stage = ROLL_FROM + ROLL_TO - last;; stage += step) {
    runRolledStage(x, line, thread, stage, direction);
    if (stage == last) break;
    WITH_CONSTANT(stage, if (stage != last) exchange(x, line, slots, thread, stage, stage + step))
  }
}

// A stage and the exchange on its side towards the words. The first of the rolled stages stands for them all.
FN void takeStep(Elem *x, const Line *line, local Slot *slots, uint thread, uint stage, Direction direction) {
  if (stage > LAST || (stage > ROLL_FROM && stage <= ROLL_TO)) return;
  if (stage > 0 && direction == FORWARD) exchange(x, line, slots, thread, stage - 1, stage);
  if (ROLL_FROM < ROLL_TO && stage == ROLL_FROM) runRolledStages(x, line, slots, thread, direction);
  else runStage(x, line, thread, stage, direction);
  if (stage > 0 && direction == INVERSE) exchange(x, line, slots, thread, stage, stage - 1);
}

// The stages are written out because every compiler folds a constant argument, and not every one a nest of loops.
FN void forward(Elem *x, const Line *line, local Slot *slots, uint thread) {
  takeStep(x, line, slots, thread, 0, FORWARD);
  takeStep(x, line, slots, thread, 1, FORWARD);
  takeStep(x, line, slots, thread, 2, FORWARD);
  takeStep(x, line, slots, thread, 3, FORWARD);
}

FN void inverse(Elem *x, const Line *line, local Slot *slots, uint thread) {
  takeStep(x, line, slots, thread, 3, INVERSE);
  takeStep(x, line, slots, thread, 2, INVERSE);
  takeStep(x, line, slots, thread, 1, INVERSE);
  takeStep(x, line, slots, thread, 0, INVERSE);
}
