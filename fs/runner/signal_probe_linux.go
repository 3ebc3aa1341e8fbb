package runner

import (
	"errors"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
	"time"

	"stet/fs/client"
	"stet/platform"
)

const (
	// barrierSignal synchronizes with the probe, which reports it after every signal that it received earlier.
	barrierSignal     = syscall.Signal(63)
	probeTimeout      = 5 * time.Second
	probePollInterval = 100 * time.Microsecond
)

// signalProbe is a child process that reports each signal that it receives. A process cannot distinguish a signal to
// its whole group, such as Ctrl-C, from one to itself alone, and `stet run` must relay only the second kind.
// The probe is in the same group, and receives only the first kind.
type signalProbe struct {
	cmd      *exec.Cmd
	output   *os.File
	isReady  bool
	received map[syscall.Signal]bool
}

func startSignalProbe() (*signalProbe, error) {
	cmd, err := client.NewSelfCommand(SignalProbeCommand)
	if err != nil {
		return nil, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	cmd.Dir = "/"
	cmd.Stdout = writer
	_, err = cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	probe := &signalProbe{cmd: cmd, output: reader, received: map[syscall.Signal]bool{}}
	return probe, errors.Join(err, writer.Close())
}

func (p *signalProbe) close() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
	_ = p.output.Close()
}

// consumeSignal reports whether the probe has received sig since the previous call for sig.
func (p *signalProbe) consumeSignal(sig syscall.Signal) bool {
	if !p.isReady {
		p.isReady = p.readUntilBarrier()
	}
	if !p.isReady {
		return false
	}
	if sig == syscall.SIGCONT && platform.IsStopped(p.pid()) {
		// The group was stopped, and only this process was continued.
		_ = p.cmd.Process.Signal(syscall.SIGCONT)
		p.consumeSignal(syscall.SIGCONT)
		return false
	}
	p.waitUntilIdle()
	_ = p.cmd.Process.Signal(barrierSignal)
	p.readUntilBarrier()
	wasReceived := p.received[sig]
	delete(p.received, sig)
	return wasReceived
}

func (p *signalProbe) pid() platform.PID { return platform.PID(p.cmd.Process.Pid) }

// waitUntilIdle waits until the probe has handled its pending signals. Otherwise another of its threads could handle
// barrierSignal first.
func (p *signalProbe) waitUntilIdle() {
	deadline := time.Now().Add(probeTimeout)
	for platform.IsRunning(p.pid()) && time.Now().Before(deadline) {
		time.Sleep(probePollInterval)
	}
}

// readUntilBarrier adds the reported signals to p.received, and returns whether it read barrierSignal.
func (p *signalProbe) readUntilBarrier() bool {
	_ = p.output.SetReadDeadline(time.Now().Add(probeTimeout))
	for {
		var number [1]byte
		if _, err := p.output.Read(number[:]); err != nil {
			return false
		}
		sig := syscall.Signal(number[0])
		if sig == barrierSignal {
			return true
		}
		p.received[sig] = true
	}
}

// RunSignalProbe is the main function of a signal probe. It writes barrierSignal once it is ready, and then the number
// of each signal that it receives, until its standard input ends.
func RunSignalProbe() error {
	signals := make(chan os.Signal, 2*len(relayedSignals))
	notifyRelayedSignals(signals)
	signal.Notify(signals, barrierSignal)
	platform.SetProcessName("signal-probe")
	platform.CloseInheritedFiles(func(fd int, _ platform.Kind) bool { return fd <= syscall.Stderr })
	go func() {
		_, _ = os.Stdout.Write([]byte{byte(barrierSignal)})
		for received := range signals {
			sig, _ := received.(syscall.Signal)
			_, _ = os.Stdout.Write([]byte{byte(sig)})
		}
	}()
	_, err := io.Copy(io.Discard, os.Stdin)
	return err
}
