package resolve

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/msb-terraform/terraform-provider-msb/internal/image/lock"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/recipe2llb"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/toolchain"
	"github.com/msb-terraform/terraform-provider-msb/internal/image/version"
	"github.com/msb-terraform/terraform-provider-msb/internal/lexical"
)

// keptChoices are the old lock's versions that still fit, and are not to be renewed.
func keptChoices(wanted *toolchain.Wanted, old *lock.Platform, options Options) map[string]lock.Choice {
	kept := map[string]lock.Choice{}
	for _, want := range wanted.Open() {
		if old != nil && want.Fits(old.Choices[want.Name]) && !options.renewsAll() && !slices.Contains(options.Names, want.Name) {
			kept[want.Name] = old.Choices[want.Name]
		}
	}
	return kept
}

// choose adds to choices the newest version for each want that has none.
func choose(wanted *toolchain.Wanted, outline *recipe.Recipe, ask recipe2llb.Asker, choices map[string]lock.Choice) error {
	for _, want := range wanted.Open() {
		if _, kept := choices[want.Name]; kept {
			continue
		}
		label := recipe.Label{Name: "look up the versions of " + want.Name, Origin: want.Origin}
		offer, err := offerFor(want, outline.AskVersions(label, want.Selected), ask)
		if err != nil {
			return err
		}
		exact, found := want.Range.Newest(offer, time.Now())
		if !found {
			newest, _ := version.Range{}.Newest(offer, time.Now())
			return &recipe2llb.StepError{Label: label, Cause: fmt.Errorf("its source has no release for %s, and its newest is %q: ask for another version, or set another source or mirror", want, newest)}
		}
		choices[want.Name] = want.Choice(exact)
	}
	return nil
}

var numbers = lexical.Pattern(`\d+\.\d+\.\d+`)

func offerFor(want toolchain.Want, questions []*recipe.Output, ask recipe2llb.Asker) (version.Offer, error) {
	offer := version.Offer{Tags: map[string]string{}}
	if len(questions) == 0 {
		offer.Versions = want.Index.Known()
	}
	for n, question := range questions {
		answer, err := ask(question)
		if err != nil {
			return offer, err
		}
		var own version.Offer
		if json.Unmarshal(answer, &own) != nil {
			own.Versions = numbers().FindAllString(string(answer), -1)
		}
		if want.Index.InEach && n > 0 {
			offer.Versions = slices.DeleteFunc(offer.Versions, func(v string) bool { return !slices.Contains(own.Versions, v) })
		} else {
			offer.Versions = append(offer.Versions, own.Versions...)
		}
		maps.Copy(offer.Tags, own.Tags)
	}
	return offer, nil
}
