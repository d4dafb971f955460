template <int N>
int value() {
  return N + 100;
}
