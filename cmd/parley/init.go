package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/mod/semver"

	"github.com/parley/parley/cmd/parley/internal/starter"
	"github.com/parley/parley/domain/access"
)

func initCommand() *cobra.Command {
	var language, checkout string
	cmd := &cobra.Command{
		Use: "init NAME", Short: "Write a starter agent into a new folder", Args: exactly("NAME"),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			project := starter.Project{ID: filepath.Base(args[0])}
			if err := access.CheckName("NAME", project.ID); err != nil {
				return err
			}
			if checkout != "" {
				if project.Checkout, err = filepath.Abs(checkout); err != nil {
					return err
				}
			} else if built := version(); semver.IsValid(built) && semver.Build(built) == "" {
				project.Version = built
			}
			if err := starter.Write(args[0], language, project); err != nil {
				return err
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "Wrote %s. With 'parley serve' running, start it there with\n\n  %s\n\nand call it with\n\n  parley call %s.hello '{\"name\":\"Ada\"}'\n\nIt is also a package, which 'parley install' takes by its folder.\n",
				args[0], project.StartCommand(language), project.ID)
			return err
		},
	}
	cmd.Flags().StringVar(&language, "lang", "go", "go, python or typescript")
	cmd.Flags().StringVar(&checkout, "checkout", ownCheckout(), "the `folder` of Parley's source to take the SDK from, or \"\" to download it")
	completeFlag(cmd, "lang", "go", "python", "typescript")
	return cmd
}

// ownCheckout is where this binary was built, if that is a checkout on this machine.
func ownCheckout() string {
	_, file, _, _ := runtime.Caller(0)
	root := filepath.Join(file, "..", "..", "..")
	if _, err := os.Stat(filepath.Join(root, "sdk", "python")); err != nil || !filepath.IsAbs(root) || strings.Contains(filepath.Base(root), "@") {
		return ""
	}
	return root
}
