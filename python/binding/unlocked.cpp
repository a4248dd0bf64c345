#include "python/binding/unlocked.hpp"

namespace spillway::python {
namespace {

unsigned long main_thread = 0;
thread_local int callbacks = 0;

void handle_signals() {
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

}  // namespace

void Unlocked::prepare() {
  main_thread = nb::cast<unsigned long>(
      nb::module_::import_("threading").attr("main_thread")().attr("ident"));
}

Unlocked::Unlocked()
    : interruption_(callbacks == 0 && PyThread_get_thread_ident() == main_thread ? handle_signals
                                                                                 : nullptr) {}

Callback::Callback() { ++callbacks; }
Callback::~Callback() { --callbacks; }
bool Callback::is_running() { return callbacks > 0; }

}  // namespace spillway::python
