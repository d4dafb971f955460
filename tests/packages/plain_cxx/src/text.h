#pragma once

#ifndef TEXT
#define TEXT "plain"
#endif

namespace demo {

inline const char* text() { return TEXT; }

}  // namespace demo
