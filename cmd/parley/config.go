package main

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/parley/parley/domain/codec"
	setup "github.com/parley/parley/domain/config"
	"github.com/parley/parley/handlers/config"
	api "github.com/parley/parley/sdk/go/client"
)

func configCommand() *cobra.Command {
	cmd := commandGroup("config", "Keep policies, tools, servers, triggers, channels, budgets and retention in a file")
	r := newRemote(cmd)
	cmd.AddCommand(exportConfigCommand(r),
		compareCommand(r, "diff", "Show how a file differs from the mesh, and fail if it does", concludeDiff),
		compareCommand(r, "apply", "Make the mesh match a file", concludeApply))
	return cmd
}

func exportConfigCommand(r *remote) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Print the set-up as YAML, with no secret in it", Args: exactly()}
	path := cmd.Flags().StringP("output", "o", "", "write to this `file`")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, _ []string) error {
		export, err := callAPI[config.SetupExport](cmd.Context(), client, http.MethodGet, "/v1/config", nil)
		if err != nil {
			return err
		}
		content := []byte(export.Source)
		if r.json {
			if content, err = codec.Encode(export); err != nil {
				return err
			}
			content = append(content, '\n')
		} else if len(export.Sealed) > 0 {
			cmd.PrintErrf("These stay sealed in this mesh. For another, store each with 'parley secrets set NAME', and write secret:NAME:\n  %s\n",
				strings.Join(export.Sealed, "\n  "))
		}
		if *path == "" || *path == "-" {
			_, err = cmd.OutOrStdout().Write(content)
			return err
		}
		return writeWhole(*path, func(file *os.File) error {
			_, err := file.Write(content)
			return err
		})
	})
	return cmd
}

// compareCommand sends a file, and shows its differences. conclude has the last word on them.
func compareCommand(r *remote, verb, short string, conclude func([]config.Difference) (string, error)) *cobra.Command {
	cmd := &cobra.Command{Use: verb + " FILE", Short: short, Args: exactly("FILE")}
	prune := cmd.Flags().Bool("prune", false, "what only the mesh has is removed, in the sections that the file has")
	cmd.RunE = r.run(func(cmd *cobra.Command, client *api.Client, args []string) error {
		source, err := readText(cmd, args[0])
		if err != nil {
			return err
		}
		found, err := callAPI[config.Comparison](cmd.Context(), client, http.MethodPost, "/v1/config/"+verb, config.SetupFile{Source: source, Prune: *prune})
		if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Field == "source" {
			return errInSource(args[0], problem)
		} else if api.Temporary(err) && verb == "apply" {
			return fmt.Errorf("%w\nThe file may or may not have been applied; it is safe to apply it again", err)
		} else if err != nil {
			return err
		}
		conclusion, failure := conclude(found.Differences)
		return cmp.Or(r.text(cmd, found, describeDifferences(found.Differences)+conclusion), failure)
	})
	return cmd
}

func describeDifferences(differences []config.Difference) string {
	var text strings.Builder
	for _, d := range differences {
		switch {
		case d.Problem != "":
			fmt.Fprintf(&text, "not applied: %s: %s\n", d.Path, d.Problem)
			continue
		case d.Kind == setup.Keep:
			fmt.Fprintf(&text, "keep %s, which only the mesh has; --prune removes it\n", d.Path)
			continue
		}
		fmt.Fprintf(&text, "%s %s\n", d.Kind, d.Path)
		for line := range strings.Lines(cmp.Or(d.Diff, "A sealed value differs.\n")) {
			text.WriteString("  " + line)
		}
		if d.Warning != "" {
			fmt.Fprintf(&text, "  Warning: %s.\n", d.Warning)
		}
	}
	return text.String()
}

func concludeDiff(differences []config.Difference) (string, error) {
	if len(differences) == 0 {
		return "The mesh matches the file.\n", nil
	}
	return "", fmt.Errorf("the mesh differs from the file in %s", counted(len(differences), "place"))
}

func concludeApply(differences []config.Difference) (string, error) {
	changes := slices.DeleteFunc(slices.Clone(differences), func(d config.Difference) bool { return d.Kind == setup.Keep })
	made := slices.DeleteFunc(slices.Clone(changes), func(d config.Difference) bool { return d.Problem != "" })
	switch {
	case len(made) < len(changes):
		return "", fmt.Errorf("%s could not be made, and all else is applied", counted(len(changes)-len(made), "pin"))
	case len(made) == 0:
		return "Nothing has changed.\n", nil
	default:
		return fmt.Sprintf("Applied %s.\n", counted(len(made), "change")), nil
	}
}
