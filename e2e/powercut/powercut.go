//go:build unix

// Package powercut gives the program that imports it a disk whose power can be
// cut. It is for tests alone, which link it into a build of parley of their own.
//
// Pebble gets its crashable file system, loaded from the folder POWERCUT_DIR.
// Soon after SIGUSR1, what would survive a power cut replaces that folder, and
// the process is killed. POWERCUT_SEED picks the moment and what survives.
package powercut

import (
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"

	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
)

// disk is a folder that is held in memory until the power goes.
type disk struct {
	dir    string
	real   vfs.FS
	memory *vfs.MemFS
	failed chan os.Signal

	mu     sync.Mutex
	random *rand.Rand
}

func init() {
	seed, err := strconv.ParseUint(os.Getenv("POWERCUT_SEED"), 10, 64)
	must(err)
	d := &disk{
		dir: os.Getenv("POWERCUT_DIR"), real: vfs.Default, memory: vfs.NewCrashableMem(),
		failed: make(chan os.Signal, 1), random: rand.New(rand.NewPCG(seed, 0)),
	}
	d.load()
	signal.Notify(d.failed, syscall.SIGUSR1)
	vfs.Default = errorfs.Wrap(d.memory, errorfs.InjectorFunc(d.before))
}

// load also syncs the folders above, or a cut would lose the way to this one.
func (d *disk) load() {
	_, err := vfs.Clone(d.real, d.memory, d.dir, d.dir, vfs.CloneSync)
	must(err)
	for dir := d.dir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		parent, err := d.memory.OpenDir(filepath.Dir(dir))
		must(err)
		must(parent.Sync())
		must(parent.Close())
	}
}

// before cuts the power in place of a write or a sync of the write-ahead log.
// Holding up its writer means that nothing is acknowledged after the cut.
func (d *disk) before(op errorfs.Op) error {
	if filepath.Ext(op.Path) != ".log" || op.Kind.ReadOrWrite() != errorfs.OpIsWrite {
		return nil
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.failed) > 0 && d.random.IntN(3) == 0 {
		d.cut()
	}
	return nil
}

// cut keeps what was synced, and either none or half of the blocks that were not.
func (d *disk) cut() {
	left := d.memory.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 50 * d.random.IntN(2), RNG: d.random})
	must(os.RemoveAll(d.dir))
	_, err := vfs.Clone(left, d.real, d.dir, d.dir)
	must(err)
	must(syscall.Kill(os.Getpid(), syscall.SIGKILL))
	select {}
}

func must(err error) {
	if err != nil {
		log.Fatal("powercut: ", err)
	}
}
