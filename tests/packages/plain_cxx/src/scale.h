#pragma once

namespace demo {

template <class T, int Factor, bool Negate>
double scale(double value) {
  return static_cast<T>(value) * (Negate ? -Factor : Factor);
}

}  // namespace demo
