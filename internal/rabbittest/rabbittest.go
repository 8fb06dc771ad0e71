// Package rabbittest runs a private RabbitMQ on loopback, for tests and benchmarks.
package rabbittest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

const (
	// Variable names the folder with rabbitmq-server and rabbitmqctl. Erlang must be on the PATH.
	Variable = "PARLEY_TEST_RABBITMQ"
	// Login is the administrator's, as user:password.
	Login = "parley:parley"

	startTimeout = 3 * time.Minute
)

// ErrNotInstalled means that Variable is not set.
var ErrNotInstalled = errors.New(Variable + " is not set; make test installs RabbitMQ and sets it")

// Broker is one node with its own ports, data and port mapper.
type Broker struct {
	// Address and ManagementAddress are each a host and port.
	Address, ManagementAddress string

	dir          string
	env          []string
	mapper, node *exec.Cmd
}

// Start returns once the broker answers.
func Start() (*Broker, error) {
	if os.Getenv(Variable) == "" {
		return nil, ErrNotInstalled
	}
	dir, err := os.MkdirTemp("", "rabbit-")
	if err != nil {
		return nil, err
	}
	ports, err := freePorts(4)
	if err != nil {
		return nil, err
	}
	b := &Broker{dir: dir, Address: fmt.Sprint("127.0.0.1:", ports[0]), ManagementAddress: fmt.Sprint("127.0.0.1:", ports[1])}
	b.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + dir, "LANG=C.UTF-8",
		"ERL_EPMD_ADDRESS=127.0.0.1", fmt.Sprint("ERL_EPMD_PORT=", ports[2]), fmt.Sprint("RABBITMQ_DIST_PORT=", ports[3]),
		"RABBITMQ_NODENAME=parley@localhost", "RABBITMQ_LOGS=-", "RABBITMQ_LOG_BASE=" + dir,
		"RABBITMQ_MNESIA_BASE=" + b.path("data"), "RABBITMQ_CONFIG_FILE=" + b.path("rabbitmq.conf"),
		"RABBITMQ_CONF_ENV_FILE=" + b.path("none"), "RABBITMQ_ENABLED_PLUGINS_FILE=" + b.path("plugins"),
		// Erlang's schedulers otherwise spin while idle, which starves the tests on a small machine.
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+sbwt none +sbwtdcpu none +sbwtdio none -kernel inet_dist_use_interface {127,0,0,1}",
	}
	settings := fmt.Sprintf("listeners.tcp.default = %s\nmanagement.tcp.ip = 127.0.0.1\nmanagement.tcp.port = %d\n"+
		"default_user = parley\ndefault_pass = parley\n", b.Address, ports[1])
	b.mapper = b.command("epmd")
	err = errors.Join(
		os.WriteFile(b.path("rabbitmq.conf"), []byte(settings), 0o600),
		os.WriteFile(b.path("plugins"), []byte("[rabbitmq_management].\n"), 0o600),
		b.mapper.Start())
	if err == nil {
		err = b.Resume()
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// freePorts picks from below the range that the system hands out, so that no
// other socket takes one while the broker is down.
func freePorts(count int) (ports []int, err error) {
	for port := 20_000 + os.Getpid()%1000*10; len(ports) < count && port < 32_768; port++ {
		var listener net.Listener
		if listener, err = new(net.ListenConfig).Listen(context.Background(), "tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			ports, err = append(ports, port), listener.Close()
		}
	}
	return ports, err
}

func (b *Broker) path(name string) string { return filepath.Join(b.dir, name) }

func (b *Broker) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), name, args...)
	// Its own process group, since the start script runs Erlang as a child.
	cmd.Env, cmd.Dir, cmd.SysProcAttr = b.env, b.dir, &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// Resume starts the node with the data that it has.
func (b *Broker) Resume() error {
	output, err := os.Create(b.path("output"))
	if err != nil {
		return err
	}
	b.node = b.command(filepath.Join(os.Getenv(Variable), "rabbitmq-server"))
	b.node.Stdout, b.node.Stderr = output, output
	if err := errors.Join(b.node.Start(), output.Close()); err != nil {
		return err
	}
	for deadline := time.Now().Add(startTimeout); time.Now().Before(deadline); time.Sleep(100 * time.Millisecond) {
		if b.answers() {
			return nil
		}
	}
	said, err := os.ReadFile(b.path("output"))
	return errors.Join(fmt.Errorf("RabbitMQ did not start:\n%s", said), err)
}

func (b *Broker) answers() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", b.Address)
	if err != nil || conn.Close() != nil {
		return false
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, b.ManagementURL()+"/api/whoami", nil)
	if err != nil {
		return false
	}
	response, err := http.DefaultClient.Do(request)
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

// URL is the administrator's for a vhost.
func (b *Broker) URL(vhost string) string { return "amqp://" + Login + "@" + b.Address + "/" + vhost }

// ManagementURL holds the administrator's login.
func (b *Broker) ManagementURL() string { return "http://" + Login + "@" + b.ManagementAddress }

// Control runs rabbitmqctl.
func (b *Broker) Control(args ...string) error {
	if output, err := b.command(filepath.Join(os.Getenv(Variable), "rabbitmqctl"), args...).CombinedOutput(); err != nil {
		return fmt.Errorf("rabbitmqctl %v: %w\n%s", args, err, output)
	}
	return nil
}

// Kill ends the node as a crash would.
func (b *Broker) Kill() { kill(b.node) }

// Wipe removes a killed node's data.
func (b *Broker) Wipe() error { return os.RemoveAll(b.path("data")) }

// Close ends everything and removes the data.
func (b *Broker) Close() {
	kill(b.node)
	kill(b.mapper)
	_ = os.RemoveAll(b.dir) // It is in the temporary folder.
}

func kill(cmd *exec.Cmd) {
	if cmd != nil && cmd.Process != nil && cmd.ProcessState == nil {
		// Both report only that the process was killed.
		_ = syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL)
		_ = cmd.Wait()
	}
}
