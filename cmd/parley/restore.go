package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/parley/parley/adapters/backupfile"
	"github.com/parley/parley/adapters/datadir"
	"github.com/parley/parley/cmd/parley/node"
	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/backup"
	"github.com/parley/parley/handlers/backups"
	"github.com/parley/parley/internal/textfile"
)

const erasuresUsage = "a `file` from 'parley erasures export'; the erasures that came after the backup are repeated"

// restoreFlags are those of parley restore.
type restoreFlags struct {
	printer
	data              datadir.Dir
	keyFile, erasures string
	identityFiles     []string
	checkOnly         bool
}

func restoreCommand() *cobra.Command {
	var f restoreFlags
	// Only these flags are also read from the environment.
	shared := pflag.NewFlagSet("", pflag.ContinueOnError)
	cmd := &cobra.Command{
		Use:   "restore FILE",
		Short: "Restore a backup into an empty data folder",
		Long: `Restore a backup into an empty data folder.

It needs the master key that the server had: from --key-file, or else PARLEY_KEY,
or else master.key in the data folder. The work that was open in the backup may
have run since, so it is held until you release it. See 'parley held'.`,
		Example: "  parley restore parley.backup --data /var/lib/parley --key-file master.key --identity key.txt",
		Args:    exactly("FILE"),
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := fromEnvironment(shared); err != nil {
				return err
			}
			if err := f.restore(cmd, args[0]); err != nil {
				return fmt.Errorf("%s cannot be restored: %w", args[0], err)
			}
			return nil
		},
	}
	shared.StringVar((*string)(&f.data), "data", defaultData(), "the `folder` to restore into, which must be new or empty (PARLEY_DATA)")
	cmd.Flags().AddFlagSet(shared)
	cmd.Flags().StringVar(&f.keyFile, "key-file", "", "a `file` with the master key, which is copied into the data folder")
	cmd.Flags().StringArrayVarP(&f.identityFiles, "identity", "i", nil, "a `file` with an age identity, for an encrypted backup; may be repeated")
	cmd.Flags().StringVar(&f.erasures, "erasures", "", erasuresUsage)
	cmd.Flags().BoolVar(&f.checkOnly, "check", false, "only check that the backup and the list of erasures are whole and that the keys fit, and write nothing")
	f.addFlag(cmd.Flags())
	return cmd
}

func (f *restoreFlags) restore(cmd *cobra.Command, path string) (err error) {
	if f.data == "" && !f.checkOnly {
		return errors.New("--data must name a folder")
	}
	restore := node.Restore{Data: f.data}
	identities, err := parseFiles(f.identityFiles, backupfile.ParseIdentities)
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close() //nolint:errcheck // It is only read.
	bar := newBar(-1, "Reading", progressbar.OptionShowBytes(true))
	defer bar.Close() //nolint:errcheck // It only draws.
	if restore.Backup, err = backupfile.Open(io.TeeReader(file, bar), identities); err != nil {
		return err
	}
	if restore.Key, restore.KeyText, err = f.masterKey(restore.Backup.Header); err != nil {
		return err
	}
	if cmd.Flags().Changed("erasures") {
		list, err := os.Open(f.erasures)
		if err != nil {
			return err
		}
		defer list.Close() //nolint:errcheck // It is only read.
		restore.Erasures = readErasures(list)
	}
	if f.checkOnly {
		return f.check(cmd, path, restore)
	}
	show, finish := shareBar("Holding open work")
	restore.Progress = func(done float64) {
		_ = bar.Close() // It only draws.
		show(done)
	}
	done, err := restore.Run(cmd.Context())
	finish()
	if err != nil {
		return err
	}
	header := restore.Backup.Header
	result := struct {
		backupSummary
		node.Restored
	}{summaryOf(path, restore.Backup), done}
	return f.text(cmd, result, fmt.Sprintf("Restored %d events, as of %s. Serve them with: parley serve --data %s --mesh %s\n%s",
		restore.Backup.Events, header.TakenAt.Format(time.RFC3339), f.data, header.Mesh, describeKey(done.LaterKey)+describeErased(done, f.erasures != "", erasedIsBack)+describeHeld(done.Held)))
}

func describeKey(hasLater bool) string {
	if !hasLater {
		return ""
	}
	return "The master key is again the one of the backup's time, and its tokens WORK. If it has leaked since, keep the port closed " +
		"until you have run: parley keys rotate-master --retire --yes\n"
}

const erasedIsBack = "Whatever was erased after the backup is BACK. To prevent that, restore with --erasures; or else ask for each erasure again.\n"

func describeErased(done node.Restored, hadList bool, withoutList string) string {
	switch {
	case !done.Erasable && !hadList:
		return ""
	case !done.Erasable:
		return "The backup is from before the mesh was erasable. Serve it with --erasable.\n"
	case !hadList:
		return withoutList
	default:
		return fmt.Sprintf("Erased the payloads of %d events again.\n", done.Erased)
	}
}

func (f *restoreFlags) check(cmd *cobra.Command, path string, restore node.Restore) error {
	if err := restore.Check(); err != nil {
		return err
	}
	read := restore.Backup
	return f.say(cmd, summaryOf(path, read), "The backup is whole, and the keys fit it. It has %d events of the mesh %s, as of %s.",
		read.Events, read.Header.Mesh, read.Header.TakenAt.Format(time.RFC3339))
}

// masterKey also returns the key's text, if the data folder is to get a copy.
func (f *restoreFlags) masterKey(header backupfile.Header) (key access.MasterKey, toCopy string, err error) {
	inFolder := f.data.MasterKeyFile()
	if f.keyFile == "" {
		key, err = presentMasterKey(inFolder)
		return key, "", err
	}
	key, text, err := readMasterKeyFile(f.keyFile)
	if err != nil || f.checkOnly {
		return key, "", err
	}
	switch present, _, err := readMasterKeyFile(inFolder); {
	case errors.Is(err, fs.ErrNotExist):
		return key, text, nil
	case err != nil || header.CheckKey(present) != nil:
		return key, "", fmt.Errorf("the data folder is not empty: %s is another master key; restore into a new folder with --data", inFolder)
	default:
		return key, "", nil
	}
}

// presentMasterKey is that of PARLEY_KEY, or else that of a data folder's file, if one is named.
func presentMasterKey(file string) (access.MasterKey, error) {
	if text := strings.TrimSpace(os.Getenv("PARLEY_KEY")); text != "" {
		return parseMasterKeyFrom("PARLEY_KEY", text)
	}
	key, _, err := readMasterKeyFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		err = errors.New("it needs its master key, which no backup holds; give --key-file or set PARLEY_KEY")
	}
	return key, err
}

func readMasterKeyFile(path string) (key access.MasterKey, text string, _ error) {
	content, err := textfile.Read(path)
	if err != nil {
		return key, "", err
	}
	text = strings.TrimSpace(string(content))
	key, err = parseMasterKeyFrom(path, text)
	return key, text, err
}

func parseMasterKeyFrom(source, text string) (access.MasterKey, error) {
	key, err := access.ParseMasterKey(text)
	if err != nil {
		return key, fmt.Errorf("%s: %w", source, err)
	}
	return key, nil
}

func describeHeld(held backups.Tally) string {
	return fmt.Sprintf("Held, since they may have run already: calls %d, actions %d, deliveries %d, delayed messages %d. List them with: parley held\n"+
		"Whatever was revoked, frozen or changed after the backup is as it was before. Do that again first.",
		held[backup.Call], held[backup.Action], held[backup.Delivery], held[backup.Message])
}
