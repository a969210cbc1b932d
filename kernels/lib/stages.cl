// The stages of a line, forward and back.

// From stage MULTIPLY_FROM on, r^(4a + b) is the product of r^4a and r^b: fewer loads, and a little more round-off.
FN Root twiddleOf(const Line *line, uint stage, uint turn, uint i, Direction direction) {
  if (MULTIPLY_FROM == STAGES || stage < MULTIPLY_FROM || i < 4 || i % 4 == 0) {
    return readTwiddle(line, stage, turn, i, direction);
  }
  const Root coarse = readTwiddle(line, stage, turn, i / 4 * 4, direction);
  return timesRoot(coarse, readTwiddle(line, stage, turn, i % 4, direction), laneOf(line));
}

// The twiddles reduce all points but the first, for the DFT of this stage or, going back, of the next.
FN void runButterfly(Elem *y, const Line *line, uint stage, uint turn, Direction direction) {
  const uint radix = radixOf(stage), lane = laneOf(line);
  if (direction == FORWARD) adjust(y, line, stage, turn, FORWARD); else dft(y, radix, INVERSE, lane);
  if (stage >= TWIDDLE_FROM) {
    y[0] = reduce(y[0], lane);
    UP_TO(i, radix, MOST_RADIX) if (i > 0) {
      y[i] = twiddle(y[i], twiddleOf(line, stage, turn, i, direction), direction, lane);
    }
  }
  if (direction == FORWARD) dft(y, radix, FORWARD, lane); else adjust(y, line, stage, turn, INVERSE);
}

// Runs a stage, with the exchange that lies between it and the stage before.
FN void takeStep(Elem *x, const Line *line, local Slot *slots, uint thread, uint stage, Direction direction) {
  if (stage > LAST) return;
  if (stage > 0 && direction == FORWARD) exchange(x, line, slots, thread, stage - 1, stage);
  FOR_EACH_TURN(j, thread, stage) runButterfly(x + j * radixOf(stage), line, stage, turnOf(thread, stage, j), direction);
  if (stage > 0 && direction == INVERSE) exchange(x, line, slots, thread, stage, stage - 1);
}

// The stages are written out because every compiler folds a constant argument, and not every one a nest of loops.
FN void forward(Elem *x, const Line *line, local Slot *slots, uint thread) {
  takeStep(x, line, slots, thread, 0, FORWARD);
  takeStep(x, line, slots, thread, 1, FORWARD);
  takeStep(x, line, slots, thread, 2, FORWARD);
  takeStep(x, line, slots, thread, 3, FORWARD);
}

FN void inverseUpToFirstStage(Elem *x, const Line *line, local Slot *slots, uint thread) {
  takeStep(x, line, slots, thread, 3, INVERSE);
  takeStep(x, line, slots, thread, 2, INVERSE);
  takeStep(x, line, slots, thread, 1, INVERSE);
}

FN void inverse(Elem *x, const Line *line, local Slot *slots, uint thread) {
  inverseUpToFirstStage(x, line, slots, thread);
  takeStep(x, line, slots, thread, 0, INVERSE);
}
