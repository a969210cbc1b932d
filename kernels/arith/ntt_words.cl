// The words and carries of the integer transform, under the names that f64_words.cl defines. Each lane adds 14 bits to
// a word, so words, carries and coefficients are signed numbers in several limbs of 32 bits, with the lowest limb first.

typedef struct { uint limbs[WORD_LIMBS]; } Word;
typedef struct __attribute__((aligned(WORD_LIMBS % 2 ? 8 : 16))) { Word x, y; } WordPair;
typedef struct __attribute__((aligned(CARRY_LIMBS % 2 ? 4 : 4 * CARRY_LIMBS))) { uint limbs[CARRY_LIMBS]; } Carry;
typedef struct { uint limbs[LANES]; } Coefficient;

// A word always ends within its top two limbs, which are handled as one long. These are the limbs below them.
#define LOW_LIMBS (WORD_LIMBS - 2)

#define FOR_EACH_LIMB(k, count) UNROLL for (uint k = 0; k < (count); ++k)

// Limb k of a word, a carry or a coefficient. Past its end, that is its sign.
#define TOP_INDEX(number) (sizeof((number).limbs) / sizeof(uint) - 1)
#define LIMB(number, k) \
  ((k) <= TOP_INDEX(number) ? (number).limbs[k] : (uint) ((int) (number).limbs[TOP_INDEX(number)] >> 31))

FN long joined(uint low, uint high) { return as_long((uint2) (low, high)); }

FN WordPair noWords() {
  WordPair words;
  FOR_EACH_LIMB(k, WORD_LIMBS) words.x.limbs[k] = words.y.limbs[k] = 0;
  return words;
}

FN Carry noCarry() {
  Carry carry;
  FOR_EACH_LIMB(k, CARRY_LIMBS) carry.limbs[k] = 0;
  return carry;
}

FN Word minusBit(Word word, uint bit) {
  long sum = 0;
  FOR_EACH_LIMB(k, WORD_LIMBS) {
    sum = (sum >> 32) + word.limbs[k] - (k == bit / 32 ? 1u << bit % 32 : 0);
    word.limbs[k] = sum;
  }
  return word;
}

// Doubles a word fewer than 32 times.
FN Word doubledWord(Word word, uint doublings) {
  Word result;
  FOR_EACH_LIMB(k, WORD_LIMBS) {
    result.limbs[k] = (ulong) joined(k ? word.limbs[k - 1] : 0, word.limbs[k]) << doublings % 32 >> 32;
  }
  return result;
}

// Returns the balanced word at the bottom of `value`, and leaves the rest in `carry`.
FN Word splitWord(Coefficient value, uint bits, Carry *carry) {
  const uint topBits = bits - 32 * LOW_LIMBS;
  const ulong window = joined(value.limbs[LOW_LIMBS], value.limbs[LOW_LIMBS + 1]);
  const long top = (long) (window << (64 - topBits)) >> (64 - topBits);
  Word word;
  FOR_EACH_LIMB(k, WORD_LIMBS) word.limbs[k] = k < LOW_LIMBS ? value.limbs[k] : top >> 32 * (k - LOW_LIMBS);

  // Registers cannot be indexed, so the rest moves down first by a whole limb or none, and then by the other bits.
  uint rest[CARRY_LIMBS + 1], borrowed = (ulong) top >> 63;
  FOR_EACH_LIMB(k, CARRY_LIMBS + 1) rest[k] = topBits < 32 ? LIMB(value, LOW_LIMBS + k) : LIMB(value, LOW_LIMBS + k + 1);
  FOR_EACH_LIMB(k, CARRY_LIMBS) {
    const ulong sum = (ulong) (uint) ((ulong) joined(rest[k], rest[k + 1]) >> topBits % 32) + borrowed;
    carry->limbs[k] = sum;
    borrowed = sum >> 32;
  }
  return word;
}

FN Coefficient wordPlusCarry(Word word, Carry carry) {
  Coefficient result;
  ulong sum = 0;
  FOR_EACH_LIMB(k, LANES) result.limbs[k] = sum = (sum >> 32) + LIMB(word, k) + LIMB(carry, k);
  return result;
}

// Adds a carry to a pair whose first word has `bits` bits. What the first word cannot take stays in the second.
FN WordPair addCarry(WordPair words, Carry carry, uint bits) {
  words.x = splitWord(wordPlusCarry(words.x, carry), bits, &carry);
  const Coefficient second = wordPlusCarry(words.y, carry);
  FOR_EACH_LIMB(k, WORD_LIMBS) words.y.limbs[k] = second.limbs[k];
  return words;
}

// A carry crosses a border limb by limb. Its limbs lie a row apart, so that neighbouring threads share each access.
typedef uint CarryPiece;
#define CARRY_PIECES CARRY_LIMBS

FN void storeCarry(volatile global CarryPiece *at, Carry carry) {
  FOR_EACH_LIMB(k, CARRY_LIMBS) at[k * WIDTH] = carry.limbs[k];
}

FN Carry loadCarry(volatile global CarryPiece *at) {
  Carry carry;
  FOR_EACH_LIMB(k, CARRY_LIMBS) carry.limbs[k] = at[k * WIDTH];
  return carry;
}

// Limb k of both words takes the place of their point in lane k.
FN volatile global long *parkedAt(global Elem *row, uint first, uint step, uint k) {
  return (global long *) pointAfter(row, first, step) + k * LANE_POINTS;
}

// These put the words of column `first + step` into their own row of the transform, and take them out again.
FN void parkWords(global Elem *row, uint first, uint step, WordPair words) {
  FOR_EACH_LIMB(k, WORD_LIMBS) *parkedAt(row, first, step, k) = joined(words.x.limbs[k], words.y.limbs[k]);
}

FN WordPair parkedWords(global Elem *row, uint first, uint step) {
  WordPair words;
  FOR_EACH_LIMB(k, WORD_LIMBS) {
    const uint2 both = as_uint2(*parkedAt(row, first, step, k));
    words.x.limbs[k] = both.x;
    words.y.limbs[k] = both.y;
  }
  return words;
}
