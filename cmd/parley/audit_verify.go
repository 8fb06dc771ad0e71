package main

import (
	"archive/zip"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/schollz/progressbar/v3"
	"github.com/spf13/cobra"

	"github.com/parley/parley/adapters/evidence"
	"github.com/parley/parley/domain/audit"
)

func verifyCommand(r *remote) *cobra.Command {
	var keyText, since string
	cmd := &cobra.Command{
		Use: "verify DIR|PACK --key KEY", Short: "Check an export or a pack, without a server", Args: exactly("DIR or PACK"),
		RunE: func(cmd *cobra.Command, args []string) error {
			key, err := audit.ParseKey(keyText)
			if err != nil {
				return err
			}
			var earlier []byte
			if since != "" {
				if earlier, err = readCheckpoint(since); err != nil {
					return err
				}
			}
			verdict, err := verifyAt(args[0], key, earlier)
			if err != nil {
				return fmt.Errorf("%s is NOT verified: %w", args[0], err)
			}
			said := describeVerdict(verdict)
			if verdict.Key != "" {
				said += "It was signed with a later key, which yours vouches for: " + verdict.Key + "\n"
			}
			return r.text(cmd, verdict, said)
		},
	}
	cmd.Flags().StringVar(&keyText, "key", "", "the public `key`, as 'parley audit key' printed it")
	cmd.Flags().StringVar(&since, "since", "", "an earlier `checkpoint` file, or export; proves that history was only appended to")
	cobra.CheckErr(cmd.MarkFlagRequired("key"))
	return cmd
}

func readCheckpoint(path string) ([]byte, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if info.IsDir() {
		path = filepath.Join(path, evidence.CheckpointFile)
	}
	return evidence.ReadNote(os.DirFS(filepath.Dir(path)), filepath.Base(path))
}

func verifyAt(path string, key audit.Key, earlier []byte) (evidence.Verdict, error) {
	info, err := os.Stat(path)
	if err != nil {
		return evidence.Verdict{}, err
	}
	files := os.DirFS(path)
	if !info.IsDir() {
		pack, err := zip.OpenReader(path)
		if err != nil {
			return evidence.Verdict{}, fmt.Errorf("it is neither an export's folder nor a pack: %w", err)
		}
		defer pack.Close() //nolint:errcheck // It is only read.
		if _, err := fs.Stat(pack, evidence.CheckpointFile); err != nil {
			return evidence.Verdict{}, fmt.Errorf("it has no %s at its top; if it is an export that was zipped, unzip it", evidence.CheckpointFile)
		}
		files = pack
	}
	size := int64(-1)
	if events, err := fs.Stat(files, evidence.EventsFile); err == nil && events.Size() > 0 {
		size = events.Size()
	}
	bar := newBar(size, "Verifying", progressbar.OptionShowBytes(true))
	defer bar.Close() //nolint:errcheck // It only draws.
	return evidence.Verify(files, key, earlier, bar)
}

func describeVerdict(v evidence.Verdict) string {
	if v.Pack != nil {
		return fmt.Sprintf("Intact: the pack is as it was signed, and its %d events are among the %d of %s, in that order.\n"+
			"A pack does not prove that nothing was left out of it, nor that the log was only appended to. An export does.\n",
			v.Pack.Events, v.Size, v.Origin) + describePayloads(v)
	}
	said := fmt.Sprintf("Intact: these are all %d events of %s up to its checkpoint.\n", v.Size, v.Origin)
	if v.Since > 0 {
		said += fmt.Sprintf("The %d events of the earlier checkpoint are unchanged: history was only appended to.\n", v.Since)
	}
	return said + describePayloads(v)
}

func describePayloads(v evidence.Verdict) (said string) {
	if v.Pack != nil && v.Pack.Scope.NoPayloads {
		said = "It was made without payloads.\n"
		if v.Pack.Withheld > 0 {
			said += fmt.Sprintf("For %d events that are not encrypted, the proof is of a hash, and the mesh's signature vouches for what is shown of them.\n", v.Pack.Withheld)
		}
	} else if v.Payloads != (evidence.Payloads{}) {
		said = fmt.Sprintf("%d encrypted payloads have the keys that their events commit to. %d are erased, on the record.\n",
			v.Payloads.Readable, v.Payloads.Erased)
		said += describeKeyless(v)
	}
	return said
}

func describeKeyless(v evidence.Verdict) string {
	switch keyless := v.Payloads.Keyless; {
	case keyless == 0:
		return ""
	case v.Pack != nil:
		return fmt.Sprintf("%d had no key when the pack was made. An export shows which erasure took them.\n", keyless)
	default:
		return fmt.Sprintf("%d have NO KEY, and no erasure here lists them: their keys were left out, or were erased after the checkpoint.\n", keyless)
	}
}
