// A number is 2 WIDTH HEIGHT balanced words of smallBits or smallBits + 1 bits. Word j begins at bit ceil(j E / N), and
// its fraction is what that rounding added. Words 2j and 2j + 1 are point j = column * HEIGHT + row.

// A pair is packed for a volatile access, which then moves it whole.
#if WORD_BITS == 32
typedef int Word;
typedef int2 WordPair;
typedef long PackedPair;
FN PackedPair pack(WordPair words) { return as_long(words); }
FN WordPair unpack(PackedPair packed) { return as_int2(packed); }
FN Word lowWordOf(long value, uint bits) { return signedLowBits((int) value, bits); }
FN uint isNegative(Word word) { return (uint) word >> 31; }
#else
typedef long Word;
typedef long2 WordPair;
typedef long2 PackedPair;
FN PackedPair pack(WordPair words) { return words; }
FN WordPair unpack(PackedPair packed) { return packed; }
FN Word lowWordOf(long value, uint bits) { return (long) ((ulong) value << (64 - bits)) >> (64 - bits); }
FN uint isNegative(Word word) { return (ulong) word >> 63; }
#endif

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
  return (digits->smallBits & (WORD_BITS - 1)) + (((fraction >> 1) - digits->halfThreshold) >> 31);
}

// Returns the balanced word at the bottom of `value`, and leaves the rest in `carry`.
FN Word splitWord(long value, uint bits, long *carry) {
  const Word word = lowWordOf(value, bits);
  *carry = (value >> bits) + isNegative(word);
  return word;
}

// A point is input `point` of the butterfly that begins at `firstColumn`. The fractions are those of that butterfly's
// first word, of the step from there to this point, which has no bias, and of the point's own two words.
typedef struct { uint row, firstColumn, point, firstFraction, pointFraction, fraction[2]; } Position;
