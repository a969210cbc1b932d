// The words and carries of doubles. The passes use only the names defined here.

typedef int Word;
typedef int2 WordPair;

#if WIDE_CARRY
typedef long Carry;
#else
typedef int Carry;
#endif

FN WordPair noWords() { return 0; }
FN Carry noCarry() { return 0; }
FN Word minusBit(Word word, uint bit) { return word - (1 << bit); }

// Returns the balanced word at the bottom of `value`, and leaves the rest in `carry`.
FN Word splitWord(long value, uint bits, Carry *carry) {
  const Word word = signedLowBits((int) value, bits);
  *carry = (value >> bits) + ((uint) word >> 31);
  return word;
}

// Adds a carry to a pair whose first word has `bits` bits. What the first word cannot take stays in the second.
FN WordPair addCarry(WordPair words, Carry carry, uint bits) {
  const Word first = splitWord((long) words.x + carry, bits, &carry);
  return (WordPair) (first, words.y + (Word) carry);
}

// A carry crosses a border in one piece of 64 bits, whichever kernel leaves it.
typedef long CarryPiece;
#define CARRY_PIECES 1
FN void storeCarry(volatile global CarryPiece *at, Carry carry) { *at = carry; }
FN Carry loadCarry(volatile global CarryPiece *at) { return *at; }

// A point has room for two pairs of words. A pair is accessed as a long, so that a volatile access moves it whole.
FN volatile global long *parkedAt(global Elem *row, uint first, uint step) {
  return (global long *) pointAfter(row, first / 2, step / 2) + first % 2;
}

// These put the words of column `first + step` into their own row of the transform, and take them out again.
FN void parkWords(global Elem *row, uint first, uint step, WordPair words) { *parkedAt(row, first, step) = as_long(words); }
FN WordPair parkedWords(global Elem *row, uint first, uint step) { return as_int2(*parkedAt(row, first, step)); }
