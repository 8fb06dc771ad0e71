package keys

import (
	"context"

	"github.com/parley/parley/domain/access"
	"github.com/parley/parley/domain/fault"
	"github.com/parley/parley/handlers/command"
	"github.com/parley/parley/handlers/paging"
)

const maxNamesAsked = 100

// KeyName is all that an approver or an analyst may learn of a key.
type KeyName struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

// Names says who is behind the keys that a caller has seen at work. An id that is no key's is left out.
func (s *Service) Names(ctx context.Context, by command.Caller, ids []string) (page paging.Page[KeyName], _ error) {
	if err := by.Need(access.ReadApprovals); err != nil && !by.Can(access.Query) {
		return page, err
	}
	if len(ids) > maxNamesAsked {
		return page, fault.InvalidField.At("ids", "has %d; the limit is %d", len(ids), maxNamesAsked)
	}
	state, err := s.Directory.Fresh(ctx)
	if err != nil {
		return page, err
	}
	page.Items = []KeyName{}
	for _, id := range ids {
		if key, exists := state.Keys.Key(id); exists {
			page.Items = append(page.Items, KeyName{id, key.Name})
		}
	}
	return page, nil
}
