package main

import (
	"fmt"
	"net/url"
	"strconv"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// withList makes cmd list things, both alone and as "cmd list".
func withList(cmd *cobra.Command, short string, define func(*cobra.Command)) {
	list := &cobra.Command{Use: "list", Short: short}
	for _, c := range []*cobra.Command{cmd, list} {
		c.Args = exactly()
		define(c)
	}
	cmd.AddCommand(list)
}

// queryFlags adds --limit, --after and a flag for each filter, and returns their encoder.
func queryFlags(cmd *cobra.Command, filters map[string]string) (encode func() string) {
	limit := cmd.Flags().IntP("limit", "n", 50, "how many to list, up to 1000")
	values := map[string]*string{"after": cmd.Flags().String("after", "", "list those that follow this `id`")}
	for name, usage := range filters {
		values[name] = cmd.Flags().String(name, "", usage)
	}
	return func() string {
		query := url.Values{"limit": {strconv.Itoa(*limit)}}
		for name, value := range values {
			query.Set(name, *value)
		}
		return query.Encode()
	}
}

// brief cuts text to fit a column.
func brief(text string) string {
	const width = 80
	if utf8.RuneCountInString(text) > width {
		return fmt.Sprintf("%.*s…", width-1, text)
	}
	return text
}
