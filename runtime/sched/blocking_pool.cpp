// The threads behind blocking(). The fiber parks and a pool thread calls its function, so the P and its ring stay put.
//
// The pool grows while there are more queued jobs than idle threads, and a thread that has had nothing to do for a
// second exits. It belongs to the process, because a thread that hangs in an abandoned job may outlive its runtime.

#include "runtime/sched/blocking_pool.hpp"

#include <memory>
#include <mutex>
#include <ramie/detail/blocking_job.hpp>

#include "runtime/os/immortal.hpp"
#include "runtime/os/threads.hpp"
#include "runtime/sched/scheduler.hpp"

namespace ramie {
namespace sched {
namespace {

constexpr auto idle_lifetime = std::chrono::seconds(1);

struct Worker;

/// On the stack of the fiber that waits for it.
struct Job {
  std::function<void()> work;  // The worker takes it over.
  Signal done = {};
  Worker* worker = nullptr;
  bool finished = false;
  Link<Job> link = {};
};

struct Worker {
  Job* job = nullptr;  // Null again once that is abandoned.
  os::Bell bell;
  Link<Worker> link;
};

enum class Patience : std::uint8_t { until_done, until_interrupted };

class Pool {
 public:
  Wake run(Job& job, Patience patience) {
    if (const Wake wake = checkpoint(); wake != Wake::ready) return wake;
    submit(job);
    const Wake wake = job.done.wait(WaitReason::blocking_call);
    if (wake != Wake::ready && withdraw(job, patience)) return wake;
    job.done.wait_uninterrupted(WaitReason::blocking_call);
    return Wake::ready;
  }

  void close() noexcept {
    const std::scoped_lock lock(mutex_);
    ++era_;
    threads_ = 0;
    while (Worker* worker = idle_.pop_back()) worker->bell.ring();
  }

  std::size_t abandoned() noexcept {
    const std::scoped_lock lock(mutex_);
    return abandoned_;
  }

 private:
  void submit(Job& job) {
    const std::scoped_lock lock(mutex_);
    if (Worker* worker = idle_.pop_back()) {
      worker->bell.ring();
    } else if (threads_ < scheduler().settings.max_blocking_threads) {
      const auto error =
          os::start_thread("ramie-blocking", os::Signals::as_the_program_has_them, [this, era = era_] { work(era); });
      if (error && threads_ == 0) {
        throw std::system_error(error, "ramie::blocking: cannot start a thread; see RLIMIT_NPROC and pids.max");
      }
      if (!error) ++threads_;
    }
    queue_.push_back(job);
  }

  bool withdraw(Job& job, Patience patience) noexcept {
    const std::scoped_lock lock(mutex_);
    if (!job.worker) {
      queue_.remove(job);
      return true;
    }
    if (job.finished || patience == Patience::until_done) return false;
    job.worker->job = nullptr;
    ++abandoned_;
    return true;
  }

  void work(std::uint64_t era) noexcept {
    Worker self;
    std::unique_lock lock(mutex_);
    while (era == era_) {
      if (!queue_.empty()) {
        run_next(self, lock);
        continue;
      }
      idle_.push_back(self);
      lock.unlock();
      self.bell.wait(Clock::now() + idle_lifetime);
      lock.lock();
      if (idle_.linked(self)) {
        idle_.remove(self);
        if (!queue_.empty()) continue;
        --threads_;
        return;
      }
    }
  }

  void run_next(Worker& self, std::unique_lock<std::mutex>& lock) noexcept {
    self.job = queue_.pop_front();
    self.job->worker = &self;
    std::function<void()> work = std::move(self.job->work);
    lock.unlock();
    std::exchange(work, nullptr)();
    lock.lock();
    if (Job* job = std::exchange(self.job, nullptr)) {
      job->finished = true;
      job->done.raise();
    } else {
      --abandoned_;
    }
  }

  std::mutex mutex_;
  List<Job, &Job::link> queue_;
  List<Worker, &Worker::link> idle_;
  std::size_t threads_ = 0;
  std::size_t abandoned_ = 0;
  std::uint64_t era_ = 0;  // Threads of an earlier runtime exit.
};

constinit os::Immortal<Pool> pool;

Wake run_in_pool(std::function<void()> work, Patience patience) {
  if (!running_g() || simulation()) {
    if (const Wake wake = checkpoint(); wake != Wake::ready) return wake;
    work();
    return Wake::ready;
  }
  Job job{.work = std::move(work)};
  return pool->run(job, patience);
}

}  // namespace

void close_blocking_pool() noexcept { pool->close(); }
std::size_t abandoned_threads() noexcept { return pool->abandoned(); }

}  // namespace sched

detail::Wake detail::run_blocking(FunctionRef<void()> job) {
  return sched::run_in_pool(job, sched::Patience::until_done);
}

detail::Wake detail::run_abandonable(std::function<void()> job) {
  return sched::run_in_pool(std::move(job), sched::Patience::until_interrupted);
}

}  // namespace ramie
