package packagehost

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/parley/parley/adapters/supervisor"
	"github.com/parley/parley/domain/packaging"
	"github.com/parley/parley/domain/secret"
	"github.com/parley/parley/handlers/packages"
)

const (
	// buildGrace is what a build gets to end, once it is cancelled or has run out of time.
	buildGrace = time.Second
	doneSuffix = ".done"
)

// workspace implements packages.Workspace.
type workspace struct {
	host *Host
	dir  string
	log  *logFile
	// building lets one of its builds run at a time.
	building *semaphore.Weighted
}

func (w *workspace) buildDir(release string) string { return filepath.Join(w.dir, "builds", release) }

// Build builds in the folder that the release will run in, since a Python environment cannot be moved.
func (w *workspace) Build(ctx context.Context, release packaging.Release) (err error) {
	dir := w.buildDir(release.ID)
	if isBuilt(dir) {
		return nil
	}
	if err := w.building.Acquire(ctx, 1); err != nil {
		return err
	}
	defer w.building.Release(1)
	if isBuilt(dir) {
		return nil
	}
	if err := w.awaitTurn(ctx); err != nil {
		return err
	}
	defer w.host.builds.Release(1)
	defer func() {
		if err != nil {
			os.RemoveAll(dir)
		}
	}()
	if err := errors.Join(os.RemoveAll(dir+doneSuffix), os.RemoveAll(dir), os.MkdirAll(dir, 0o700)); err != nil {
		return err
	}
	found, err := w.host.fetch(ctx, release.Source, release.Commit, dir)
	if err != nil {
		return err
	}
	if !release.Accepts(found) {
		return fmt.Errorf("%s has changed since it was agreed to; deploy it as it is now with 'parley upgrade'", release.Source)
	}
	if err := w.runBuild(ctx, release); err != nil {
		return err
	}
	return os.WriteFile(dir+doneSuffix, nil, 0o600)
}

func isBuilt(dir string) bool {
	_, errNoFiles := os.Stat(dir)
	_, errNotDone := os.Stat(dir + doneSuffix)
	return errNoFiles == nil && errNotDone == nil
}

func (w *workspace) awaitTurn(ctx context.Context) error {
	if w.host.builds.TryAcquire(1) {
		return nil
	}
	w.Note("waiting for one of %d other builds to end", maxBuilds)
	return w.host.builds.Acquire(ctx, 1)
}

// runBuild also makes sure that there is something to run, so that a package which could never start is not installed.
func (w *workspace) runBuild(ctx context.Context, release packaging.Release) error {
	limit := w.host.BuildTimeout
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("it did not finish within %s, which is the server's --build-timeout", limit))
	defer cancel()
	env := toolEnvironment(buildVariables...)
	// A build may print the address of a registry or a proxy, with its password.
	var hidden []string
	for name, value := range env {
		if secret.LooksSecret(name, value) && !strings.HasPrefix(value, "/") {
			hidden = append(hidden, value)
		}
	}
	maps.Copy(env, release.Environment())
	for _, command := range release.Manifest.Build {
		spelt := fmt.Sprintf("%.200s", strings.Join(command, " "))
		w.Note("building %s: %s", release.Manifest.Version, spelt)
		job, err := w.start(release, command, env, packages.FromBuild, hidden)
		if err != nil {
			return fmt.Errorf("the build failed at '%s': %w", spelt, err)
		}
		if state := job.Wait(ctx, buildGrace); ctx.Err() != nil {
			return fmt.Errorf("the build failed at '%s': %w", spelt, context.Cause(ctx))
		} else if !state.Success() {
			return fmt.Errorf("the build failed at '%s': it ended with %s", spelt, state)
		}
	}
	_, err := w.program(release, release.Manifest.Run, nil)
	return err
}

// Start runs a release that is built.
func (w *workspace) Start(release packaging.Release, env, secrets map[string]string) (packages.Process, error) {
	data := filepath.Join(w.dir, "data")
	if err := os.MkdirAll(data, 0o700); err != nil {
		return nil, err
	}
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	all := ownVariables(machineVariables)
	// Python would otherwise keep its output from the log until it had a block of it.
	all["PYTHONUNBUFFERED"] = "1"
	maps.Copy(all, env)
	maps.Copy(all, secrets)
	all[packaging.DataVariable], all[packaging.ProgramVariable] = data, self
	job, err := w.start(release, release.Manifest.Run, all, packages.FromProcess, slices.Collect(maps.Values(secrets)))
	if err != nil {
		return nil, err
	}
	return process{job}, nil
}

func (w *workspace) start(release packaging.Release, command []string, env map[string]string, from string, secrets []string) (*supervisor.Job, error) {
	program, err := w.program(release, command, env)
	if err != nil {
		return nil, err
	}
	return supervisor.StartJob(program, func(running context.Context, output io.Reader) { w.log.take(running, output, from, secrets) })
}

// program finds what a command names: a file of the package if it has a slash, and otherwise a program on the server's PATH.
func (w *workspace) program(release packaging.Release, command []string, env map[string]string) (none supervisor.Program, err error) {
	folder := release.Subfolder
	if release.Kind() == packaging.FromCatalogue {
		entry, err := w.host.Options.Catalogue.find(release.Location)
		if err != nil {
			return none, err
		}
		folder = entry.folder
	}
	dir, name := filepath.Join(w.buildDir(release.ID), filepath.FromSlash(folder)), command[0]
	var file string
	switch {
	case name == packaging.OwnProgram:
		file, err = os.Executable()
	case filepath.Base(name) == name:
		if file, err = exec.LookPath(name); err != nil {
			err = fmt.Errorf("it needs %s, which is not on the server's PATH; a file of the package is written ./%s", name, name)
		}
	case filepath.IsAbs(name):
		file, err = exec.LookPath(name)
	default:
		file, err = ownProgram(dir, name)
	}
	return supervisor.Program{Command: slices.Concat([]string{file}, command[1:]), Dir: dir, Env: env}, err
}

// KeepOnly removes the builds of all other releases.
func (w *workspace) KeepOnly(release string) error {
	return removeAllBut(filepath.Join(w.dir, "builds"), func(entry fs.DirEntry) bool {
		return strings.TrimSuffix(entry.Name(), doneSuffix) == release
	})
}

func (w *workspace) Note(format string, args ...any) {
	w.log.add(packages.FromParley, fmt.Sprintf(format, args...))
}

func (w *workspace) ReadLog(from int64, limit int) ([]packages.LogLine, int64, error) {
	return w.log.read(from, limit)
}

func (w *workspace) Close() { w.log.close() }

type process struct{ *supervisor.Job }

func (p process) Wait(ctx context.Context, grace time.Duration) string {
	state := p.Job.Wait(ctx, grace)
	if ctx.Err() != nil {
		return "it was stopped, and ended with " + state.String()
	}
	return "it ended with " + state.String()
}
