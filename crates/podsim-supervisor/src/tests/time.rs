use std::{
    hint::black_box,
    io::{Read, Write},
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
        mpsc,
    },
    thread::{self, sleep},
    time::{Duration, Instant},
};

use nix::{
    errno::Errno,
    poll::{PollFd, PollFlags, poll, ppoll},
    sys::{
        epoll::{Epoll, EpollCreateFlags, EpollEvent, EpollFlags},
        select::{FdSet, select},
        signal::{SigEvent, SigSet, SigevNotify, Signal},
        signalfd::SignalFd,
        time::TimeVal,
        timer::Timer,
        timerfd::{ClockId, Expiration, TimerFd, TimerFlags, TimerSetTimeFlags},
    },
    time::clock_gettime,
    unistd::{gettid, read},
};

use super::{EPOCH, is_inside, launch, passes, run, seconds, supervised, takes, this_test};
use crate::{Error, Launch, Remark};

#[test]
fn the_date_starts_at_the_epoch_and_a_sleep_takes_no_real_time() {
    let ran = passes(launch(&["sh", "-c", "date -u +%FT%T; sleep 86400; date -u +%FT%T"]));
    assert_eq!(ran.output, "2025-01-01T00:00:00\n2025-01-02T00:00:00\n");
    assert_eq!(ran.elapsed.as_secs(), 86_400);
}

#[test]
fn threads_wake_at_their_timeouts_and_for_each_other() {
    supervised(|| {
        let (sender, receiver) = mpsc::channel();
        let thread = thread::spawn(move || {
            sleep(seconds(100));
            sender.send(()).unwrap();
        });
        assert!(takes(30, || receiver.recv_timeout(seconds(30))).is_err());
        takes(70, || receiver.recv_timeout(seconds(3600))).unwrap();
        takes(0, || thread.join()).unwrap();
    });
}

#[test]
fn poll_and_select_time_out_with_nothing_ready() {
    supervised(|| {
        let (pipe, _writer) = std::io::pipe().unwrap();
        let mut entries = [PollFd::new(pipe.as_fd(), PollFlags::POLLIN)];
        assert_eq!(takes(20, || poll(&mut entries, 20_000_u16)), Ok(0));
        assert_eq!(takes(40, || ppoll(&mut entries, Some(seconds(40).into()), None)), Ok(0));
        let (mut set, mut timeout) = (FdSet::new(), TimeVal::new(50, 0));
        set.insert(pipe.as_fd());
        assert_eq!(takes(50, || select(None, &mut set, None, None, &mut timeout)), Ok(0));
        assert!(!set.contains(pipe.as_fd()) && timeout == TimeVal::new(0, 0));
    });
}

#[test]
fn a_timer_file_counts_its_expiries_and_can_be_set_anew() {
    supervised(|| {
        let timer = TimerFd::new(ClockId::CLOCK_REALTIME, TimerFlags::empty()).unwrap();
        let expiries = || {
            let mut count = [0; 8];
            read(&timer, &mut count).map(|_| u64::from_ne_bytes(count))
        };
        timer.set(Expiration::Interval(seconds(10).into()), TimerSetTimeFlags::empty()).unwrap();
        assert_eq!(takes(10, expiries), Ok(1));
        sleep(seconds(35));
        assert_eq!(takes(0, expiries), Ok(3));
        sleep(seconds(15));

        let at = Expiration::OneShot((EPOCH + seconds(600)).into());
        timer.set(at, TimerSetTimeFlags::TFD_TIMER_ABSTIME).unwrap();
        let mut entries = [PollFd::new(timer.as_fd(), PollFlags::POLLIN)];
        assert_eq!(poll(&mut entries, nix::poll::PollTimeout::NONE), Ok(1));
        let now = clock_gettime(nix::time::ClockId::CLOCK_REALTIME).unwrap();
        assert_eq!(Duration::from(now).as_secs(), EPOCH.as_secs() + 600);
        assert_eq!((expiries(), timer.get()), (Ok(1), Ok(None)));

        let idle = TimerFd::new(ClockId::CLOCK_MONOTONIC, TimerFlags::TFD_NONBLOCK).unwrap();
        assert_eq!(read(&idle, &mut [0; 8]), Err(Errno::EAGAIN));
    });
}

#[test]
fn a_timer_signals_its_thread_with_its_value() {
    supervised(|| {
        let (signal, set) = (Signal::SIGUSR1, SigSet::from(Signal::SIGUSR1));
        set.thread_block().unwrap();
        let notice =
            SigevNotify::SigevThreadId { signal, thread_id: gettid().as_raw(), si_value: 7 };
        let mut timer =
            Timer::new(nix::time::ClockId::CLOCK_MONOTONIC, SigEvent::new(notice)).unwrap();
        timer.set(Expiration::Interval(seconds(60).into()), TimerSetTimeFlags::empty()).unwrap();
        assert_eq!(takes(60, || set.wait()), Ok(signal));
        let info = takes(60, || SignalFd::new(&set).unwrap().read_signal()).unwrap().unwrap();
        assert_eq!((info.ssi_code, info.ssi_ptr), (libc::SI_TIMER, 7));
    });
}

#[test]
fn an_alarm_ends_a_program_in_its_sleep() {
    if is_inside() {
        nix::unistd::alarm::set(500);
        sleep(seconds(200));
        assert_eq!(nix::unistd::alarm::set(100), Some(300));
        return sleep(seconds(3600));
    }
    let ran = run(this_test()).unwrap();
    assert!(format!("{:?}", ran.state).contains("(14)") && ran.elapsed.as_secs() == 300, "{ran:?}");
}

#[test]
fn tokio_with_many_workers_follows_the_clock() {
    supervised(|| {
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(4).enable_all().build().unwrap();
        let ticker = async |period| {
            for _ in 0..3600 / period {
                tokio::time::sleep(seconds(period) - Duration::from_millis(2)).await;
            }
        };
        let start = Instant::now();
        let tasks = [60, 90, 600].map(|period| runtime.spawn(ticker(period)));
        tasks.into_iter().for_each(|task| runtime.block_on(task).unwrap());
        assert!(start.elapsed().abs_diff(seconds(3600)) < seconds(1), "{:?}", start.elapsed());
    });
}

#[test]
fn a_loop_on_the_clock_or_on_a_yield_ends_without_an_interruption() {
    let ran = supervised(|| {
        let start = Instant::now();
        while start.elapsed() < Duration::from_millis(10) {}
        let is_done = Arc::new(AtomicBool::new(false));
        let flag = Arc::clone(&is_done);
        thread::spawn(move || {
            sleep(Duration::from_millis(20));
            flag.store(true, SeqCst);
        });
        while !is_done.load(SeqCst) {
            thread::yield_now();
        }
    });
    assert!(ran.is_none_or(|ran| ran.remarks.is_empty()));
}

#[test]
fn a_thread_that_spins_on_a_flag_is_interrupted_and_that_is_told() {
    let ran = supervised(|| {
        static IS_DONE: AtomicBool = AtomicBool::new(false);
        thread::spawn(|| IS_DONE.store(true, SeqCst));
        while !black_box(IS_DONE.load(SeqCst)) {}
    });
    assert!(ran.is_none_or(|ran| ran.remarks == [Remark::Interrupted]));
}

#[test]
fn a_program_that_never_waits_is_given_up() {
    let spin_limit = Duration::from_millis(50);
    let error = run(Launch { spin_limit, ..launch(&["sh", "-c", "while :; do :; done"]) });
    assert!(matches!(error, Err(Error::Spins(_))), "{error:?}");
}

#[test]
fn a_thread_that_keeps_waking_itself_lets_others_run_and_time_pass() {
    let ran = supervised(|| {
        let sleeper = thread::spawn(|| sleep(Duration::from_micros(1)));
        let (mut reader, mut writer) = std::io::pipe().unwrap();
        while !sleeper.is_finished() {
            writer.write_all(&[1]).and_then(|()| reader.read_exact(&mut [0])).unwrap();
        }
    });
    assert!(ran.is_none_or(|ran| ran.remarks.is_empty()));
}

#[test]
fn epoll_ends_at_its_timeout_with_data_and_with_a_signal_for_its_file() {
    supervised(|| {
        let epoll = Epoll::new(EpollCreateFlags::empty()).unwrap();
        let watch = |file| epoll.add(file, EpollEvent::new(EpollFlags::EPOLLIN, 0)).unwrap();
        let wait = || epoll.wait(&mut [EpollEvent::empty()], 30_000_u16);
        let (reader, writer) = std::io::pipe().unwrap();
        watch(reader.as_fd());
        thread::scope(|scope| {
            scope.spawn(|| {
                sleep(seconds(40));
                (&writer).write_all(&[1]).unwrap();
            });
            assert_eq!((takes(30, wait), takes(10, wait), takes(0, wait)), (Ok(0), Ok(1), Ok(1)));
        });
        (&reader).read_exact(&mut [0]).unwrap();

        let (set, waiter) = (SigSet::from(Signal::SIGUSR1), nix::sys::pthread::pthread_self());
        let signals = set.thread_block().and_then(|()| SignalFd::new(&set)).unwrap();
        watch(signals.as_fd());
        thread::spawn(move || {
            sleep(seconds(5));
            nix::sys::pthread::pthread_kill(waiter, Signal::SIGUSR1).unwrap();
        });
        assert_eq!(takes(5, wait), Ok(1));
    });
}
