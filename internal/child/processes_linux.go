package child

import (
	"os"
	"strconv"
	"strings"
)

func processes() (all []process) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		id, err := strconv.Atoi(entry.Name())
		if err != nil {
			continue
		}
		// The line is "ID (NAME) STATE PARENT ...", and NAME may hold any character.
		line, _ := os.ReadFile("/proc/" + entry.Name() + "/stat")
		opening, closing := strings.IndexByte(string(line), '('), strings.LastIndexByte(string(line), ')')
		const state, parent, started = 0, 1, 19
		if fields := strings.Fields(string(line[closing+1:])); len(fields) > started && fields[state] != "Z" {
			parentID, _ := strconv.Atoi(fields[parent])
			all = append(all, process{identity{id, fields[started]}, parentID, string(line[opening+1 : closing])})
		}
	}
	return all
}

// environment is empty for another user's process.
func environment(id int) []byte {
	variables, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/environ")
	return variables
}
