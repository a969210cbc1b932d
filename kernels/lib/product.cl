// The product at one frequency.
//
// With y = x^2, a number is E(y) + x O(y) and its square is (E^2 + y O^2) + x (2 E O). For U = E + iO and V = E - iO
// that is U' = U^2 - t D^2 and V' = V^2 - t D^2, with D = U - V and t = (1 + y) / 4.
// A product has U1 U2, V1 V2 and D1 D2 for the squares. With integers, U and V come and go as one term each.

FN void squarePoint(Elem *u, Elem *v, Elem minusT, uint lane) {
  const Wide shared = wideMul(minusT, square(sub(*u, *v), lane));
  *u = squareAdd(*u, shared, lane);
  *v = squareAdd(*v, shared, lane);
}

FN void multiplyPoint(Elem *u, Elem *v, Elem u2, Elem v2, Elem minusT, uint lane) {
  const Wide shared = wideMul(minusT, mul(sub(*u, *v), sub(u2, v2), lane));
  *u = mulAdd(*u, u2, shared, lane);
  *v = mulAdd(*v, v2, shared, lane);
}
