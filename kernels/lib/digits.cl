// A number is 2 WIDTH HEIGHT balanced words of smallBits or smallBits + 1 bits. Word j begins at bit ceil(j E / N), and
// its fraction is what that rounding added. Words 2j and 2j + 1 are point j = column * HEIGHT + row.

// Fractions are in units of 2^-32, and wrap round as unsigned numbers do.
typedef struct {
  ulong fractionOfOneWord;  // in units of 2^-64
  uint smallBits;
  uint halfThreshold;  // a word whose fraction is below the threshold has the extra bit
} Digits;

// A bias that is larger than the rounding errors in a sum of fractions, and smaller than the gap between two true ones.
#define FRACTION_BIAS 16

FN uint fractionOf(const Digits *digits, uint word) {
  return (uint) (word * digits->fractionOfOneWord >> 32) + FRACTION_BIAS;
}

// The bits of a word. Both fractions are halved, so that the sign of their difference compares them. The mask tells the
// compiler the range, which spares it a mask in each shift by the result.
FN uint bitsAt(const Digits *digits, uint fraction) {
  return (digits->smallBits & (WORD_LIMBS == 1 ? 31 : 127)) + (((fraction >> 1) - digits->halfThreshold) >> 31);
}

// The place of a point, which is input `point` of the butterfly that begins at `firstColumn`. `firstFraction` belongs to
// that butterfly's first word, and `pointFraction`, which has no bias, to the step from there to this point. `fraction`
// has those of the point's own two words.
typedef struct { uint row, firstColumn, point, firstFraction, pointFraction, fraction[2]; } Position;
