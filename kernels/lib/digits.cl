// A number is 2 WIDTH HEIGHT balanced words of smallBits or smallBits + 1 bits. Word j begins at bit ceil(j E / N), and
// its fraction is what that rounding added. Words 2j and 2j + 1 are point j = column * HEIGHT + row.

// Fractions are in units of 2^-32, and wrap round as unsigned numbers do.
typedef struct {
  ulong fractionOfOneWord;  // in units of 2^-64
  uint smallBits;
  uint halfThreshold;  // a word whose fraction is below the threshold has the extra bit
} Digits;

// More than the rounding errors in a sum of fractions, and less than the gap between any two true ones.
#define FRACTION_BIAS 16

FN uint fractionOf(const Digits *digits, uint word) {
  return (uint) (word * digits->fractionOfOneWord >> 32) + FRACTION_BIAS;
}

// Between halves, the sign of a difference is the comparison. The mask tells the compiler that a shift needs none.
FN uint bitsAt(const Digits *digits, uint fraction) {
  return (digits->smallBits & (WORD_LIMBS == 1 ? 31 : 127)) + (((fraction >> 1) - digits->halfThreshold) >> 31);
}

// A point is input `point` of the butterfly that begins at `firstColumn`. The fractions are those of that butterfly's
// first word, of the step from there to this point, which has no bias, and of the point's own two words.
typedef struct { uint row, firstColumn, point, firstFraction, pointFraction, fraction[2]; } Position;
