package strict

// Each parses the items of the list at path. An item that fails is a problem, and is left out.
func Each[In, Out any](problems *Problems, path Path, items []In, parse func(In) (Out, error)) []Out {
	var parsed []Out
	for i, item := range items {
		value, err := parse(item)
		if err != nil {
			problems.Addf(path.Index(i), "%v", err)
			continue
		}
		parsed = append(parsed, value)
	}
	return parsed
}
