// Package apply owns intentional deletion: planning a removal, finding what a move or copy would overwrite, and
// moving files into the store or the desktop's trash.
//
// It may import the packages of fs, engine, policy and platform.
package apply
