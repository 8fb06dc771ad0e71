// Package postgrestest runs a private PostgreSQL on loopback, for one test.
package postgrestest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/stretchr/testify/require"
)

const (
	// Variable names the folder with initdb and postgres.
	Variable = "PARLEY_TEST_POSTGRES"
	// Password is that of every role.
	Password = "hunter2-of-the-tests"

	nobody = 65534
)

// Server has the superuser postgres, and the role reader, which can read whatever that makes in the schema public.
// As a Session it is the superuser.
type Server struct {
	Session
	address string
}

// Start returns once the server answers. It skips the test if PostgreSQL is not installed.
func Start(t *testing.T) *Server {
	if os.Getenv(Variable) == "" {
		t.Skip(Variable + " is not set; make test installs PostgreSQL and sets it")
	}
	home := newHome(t)
	require.NoError(t, os.WriteFile(filepath.Join(home.dir, "password"), []byte(Password), 0o644))
	home.run("initdb", "--no-sync", "--encoding=UTF8", "--username=postgres", "--auth=scram-sha-256", "--pwfile=password")
	s := home.serve()
	s.Exec(fmt.Sprintf("CREATE ROLE reader LOGIN PASSWORD '%s'; ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO reader", Password))
	return s
}

// Copy starts a standby that has what the server has now, and gets nothing later.
func (s *Server) Copy(t *testing.T) *Server {
	home := newHome(t)
	home.run("pg_basebackup", "--no-sync", "--no-manifest", "--checkpoint=fast", "--dbname", s.URL("postgres"))
	require.NoError(t, os.WriteFile(filepath.Join(home.dir, "data", "standby.signal"), nil, 0o644))
	return home.serve()
}

// home is the folder that a server's programs run in.
type home struct {
	t   *testing.T
	dir string
}

func newHome(t *testing.T) home {
	dir, err := os.MkdirTemp("", "postgres-") //nolint:usetesting // Another user could not enter the test's own folder.
	require.NoError(t, err)
	t.Cleanup(func() { os.RemoveAll(dir) })
	return home{t, dir}
}

func (h home) command(name string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), filepath.Join(os.Getenv(Variable), name), append(args, "-D", "data")...)
	cmd.Dir, cmd.Env = h.dir, []string{"LC_ALL=C"}
	// PostgreSQL refuses to run as root.
	if os.Getuid() == 0 {
		require.NoError(h.t, os.Chown(h.dir, nobody, nobody))
		cmd.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return cmd
}

func (h home) run(name string, args ...string) {
	output, err := h.command(name, args...).CombinedOutput()
	require.NoError(h.t, err, "%s", output)
}

func (h home) serve() *Server {
	t := h.t
	s := &Server{address: freeAddress(t)}
	host, port, _ := net.SplitHostPort(s.address)
	server := h.command("postgres", "-F", "-h", host, "-p", port, "-k", "",
		"-c", "autovacuum=off", "-c", "wal_level=logical", "-c", "log_min_messages=fatal")
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() {
		require.NoError(t, server.Process.Signal(syscall.SIGINT))
		require.NoError(t, server.Wait())
	})
	require.Eventually(t, func() bool {
		conn, err := pgconn.Connect(t.Context(), s.URL("postgres"))
		return err == nil && conn.Close(t.Context()) == nil
	}, time.Minute, 50*time.Millisecond, "PostgreSQL did not start")
	s.Session = s.Connect(t)
	return s
}

func freeAddress(t *testing.T) string {
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return listener.Addr().String()
}

// URL connects as a role.
func (s *Server) URL(role string) string {
	return fmt.Sprintf("postgres://%s:%s@%s/postgres?sslmode=disable", role, Password, s.address)
}

// Session is one connection of the superuser.
type Session struct {
	t    *testing.T
	conn *pgconn.PgConn
}

// Connect opens another session, which lasts as long as the test.
func (s *Server) Connect(t *testing.T) Session {
	conn, err := pgconn.Connect(t.Context(), s.URL("postgres"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, conn.Close(context.Background())) })
	return Session{t, conn}
}

// Exec runs statements, and returns the first value of the last one's result, if it has any.
func (s Session) Exec(sql string) string {
	s.t.Helper()
	results, err := s.conn.Exec(s.t.Context(), sql).ReadAll()
	require.NoError(s.t, err, sql)
	if rows := results[len(results)-1].Rows; len(rows) > 0 {
		return string(rows[0][0])
	}
	return ""
}
