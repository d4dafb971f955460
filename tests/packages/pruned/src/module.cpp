#include <Python.h>
#include <kernels/arch_define.h>
#include <kernels/blackwell.h>

#include <stdexcept>

#if KERNELS_BLACKWELL_HAS_KERNELS() != KERNELS_BLACKWELL_HAS_TIER(100a)
#error "the macros disagree"
#endif

static PyObject* call(PyObject*, PyObject*) try {
  kernels::blackwell::get(64)(nullptr);
  Py_RETURN_NONE;
} catch (const std::runtime_error& error) {
  PyErr_SetString(PyExc_RuntimeError, error.what());
  return nullptr;
}

static PyMethodDef methods[] = {{"call", call, METH_NOARGS, nullptr}, {}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "pruned", nullptr, 0, methods};

PyMODINIT_FUNC PyInit_pruned() { return PyModule_Create(&definition); }
