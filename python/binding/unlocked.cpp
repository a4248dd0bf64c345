#include "python/binding/unlocked.hpp"

#include <unistd.h>

#include <atomic>
#include <chrono>
#include <thread>

namespace spillway::python {
namespace {

unsigned long main_thread = 0;
thread_local int callbacks = 0;
std::atomic<int> calls_of_other_threads{0};
std::atomic<bool> is_exiting{false};

bool is_main_thread() { return PyThread_get_thread_ident() == main_thread; }
/// Whether this is the outermost call of a thread that the interpreter will not wait for.
bool may_outlive_interpreter() { return callbacks == 0 && !is_main_thread(); }

void handle_signals() {
  const nb::gil_scoped_acquire lock;
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
}

void stop_if_exiting() {
  if (!is_exiting) return;
  --calls_of_other_threads;
  while (true) pause();
}

void await_other_threads() {
  const nb::gil_scoped_release release;
  is_exiting = true;
  while (calls_of_other_threads > 0) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

}  // namespace

void Unlocked::prepare() {
  const nb::object thread = nb::module_::import_("threading").attr("main_thread")();
  main_thread = nb::cast<unsigned long>(thread.attr("ident"));
  nb::module_::import_("atexit").attr("register")(nb::cpp_function(await_other_threads));
  nb::module_::import_("os").attr("register_at_fork")(
      nb::arg("after_in_child") = nb::cpp_function([] {
        main_thread = PyThread_get_thread_ident();
        calls_of_other_threads = 0;
      }));
}

Unlocked::Unlocked()
    : interruption_(callbacks == 0 && is_main_thread() ? handle_signals : nullptr),
      state_(PyEval_SaveThread()) {
  if (!may_outlive_interpreter()) return;
  ++calls_of_other_threads;
  stop_if_exiting();
}

Unlocked::~Unlocked() {
  const bool is_counted = may_outlive_interpreter();
  if (is_counted) stop_if_exiting();
  PyEval_RestoreThread(state_);
  if (is_counted) --calls_of_other_threads;
}

Callback::Callback() { ++callbacks; }
Callback::~Callback() { --callbacks; }
bool Callback::is_running() { return callbacks > 0; }

}  // namespace spillway::python
