#!/usr/bin/env bash
# Keeps perfsite's history and the reports of releases in two branches of this repository. The
# workflow calls it in a checkout. Commit this file, and do not delete those branches.
#
#   fetch FOLDER                Gets FOLDER/baseline.perfsite, if there is a history yet
#   fetch-releases FOLDER       Gets each release's report, as FOLDER/TAG/
#   last-release FOLDER TAG     Prints the folder of the release before TAG, if there is one
#   fork-point                  Prints where this branch left the default one, if that has moved on
#   record FILE [TAG]           Adds a site's baseline.perfsite to the history. Prints "newest",
#                               "overtaken" if a later commit was recorded first, or "incomplete"
#                               if the history has entries that the site lacks
#   keep-release SITE TAG       Adds a site to the releases
#
# DEFAULT_BRANCH must be set. PERFSITE_REMOTE may name another remote than origin.
set -euo pipefail

HISTORY=perfsite-history
RELEASES=perfsite-releases
# Enough commits of the default branch to tell which of two runs is of the later one.
DEPTH=300
remote=${PERFSITE_REMOTE:-origin}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  echo "error: $1" >&2
  exit 1
}

# A server may fail for a moment.
patiently() {
  "$@" || { sleep 2 && "$@"; } || { sleep 5 && "$@"; }
}

# Sets `tip` to the commit of a branch, or to nothing if the remote has no such branch.
fetch_branch() {
  local branch=refs/heads/$1 listed
  shift
  tip=
  listed=$(patiently git ls-remote "$remote" "$branch") ||
    fail "cannot ask the remote for $branch. Nothing was changed; run this job again"
  [ -n "$listed" ] || return 0
  patiently git fetch --quiet --no-recurse-submodules "$@" "$remote" "+$branch:refs/perfsite/fetched" ||
    fail "cannot fetch $branch. Nothing was changed; run this job again"
  tip=$(git rev-parse refs/perfsite/fetched)
}

# Its tags come along, and tell perfsite which commits are releases.
fetch_default_branch() {
  if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
    fetch_branch "$DEFAULT_BRANCH" --depth "$DEPTH"
  else
    fetch_branch "$DEFAULT_BRANCH"
  fi
}

# Runs Git on a folder, and leaves the checkout's files and index alone.
git_in() {
  local folder=$1 git_folder
  shift
  git_folder=$(git rev-parse --absolute-git-dir)
  GIT_INDEX_FILE=$scratch/index git -C "$folder" --git-dir "$git_folder" --work-tree . \
    -c core.autocrlf=false -c core.sparseCheckout=false "$@"
}

# Puts a branch's files in a folder, and sets `tip`.
unpack() {
  mkdir -p "$2"
  rm -f "$scratch/index"
  fetch_branch "$1" --no-tags
  [ -z "$tip" ] || git_in "$2" read-tree --reset -u "$tip"
}

# Lets a command change a branch's files. If another run has pushed meanwhile, it starts again from
# that run's files. The branch has one commit, so that old copies do not weigh on every clone.
update() {
  local branch=$1 files=$scratch/files refused=none refusals=0 tree commit
  shift
  while ((refusals < 3)); do
    rm -rf "$files"
    unpack "$branch" "$files"
    "$@" "$files"
    git_in "$files" add --all --force
    tree=$(git_in "$files" write-tree)
    commit=$(git -c user.name=perfsite -c user.email=perfsite@invalid commit-tree --no-gpg-sign -m "Update $branch [skip ci]" "$tree")
    git push --quiet --no-verify "--force-with-lease=refs/heads/$branch:$tip" "$remote" "$commit:refs/heads/$branch" && return
    [ "$tip" != "$refused" ] || refusals=$((refusals + 1))
    refused=$tip
    sleep "0.$((RANDOM % 10))"
  done
  fail "cannot push to $branch. Let this job's token push to it, with force too, and run the job again"
}

add_build() {
  local build=$1 history=$2/baseline.perfsite site=$scratch/site newest
  order=newest
  if [ -z "$tip" ]; then
    echo "warning: there is no branch $HISTORY, so a new history starts here." >&2
    cp "$build" "$history"
    return
  fi
  # After a force push, the branch may be back at a commit that the history has gone past.
  newest=$(fetch_default_branch && if [ "$tip" = "$(git rev-parse HEAD)" ]; then echo --newest; fi)
  # A damaged history, or that of a newer perfsite, stops the script here.
  perfsite build --quiet "$build" --baseline "$history" --out "$site" ${newest:+"$newest"}
  if [ -e "$site/latest.perfsite" ]; then
    order=overtaken
    cp "$site/latest.perfsite" "$history"
  else
    cmp -s "$build" "$site/baseline.perfsite" || order=incomplete
    cp "$site/baseline.perfsite" "$history"
  fi
}

record() {
  fetch_default_branch
  if [ -n "$2" ] && ! git merge-base --is-ancestor HEAD "$tip"; then
    echo "$2 is not among the last commits of $DEFAULT_BRANCH, so it gets no place in its history." >&2
    return
  fi
  update "$HISTORY" add_build "$1"
  echo "$order"
}

folder_name() {
  printf %s "$1" | perl -CS -pe 's/[^A-Za-z0-9._+-]/-/g'
}

add_release() {
  local folder
  folder=$3/$(folder_name "$2")
  [ -n "$tip" ] || echo "warning: there is no branch $RELEASES, so it starts with $2." >&2
  rm -rf "$folder"
  cp -R "$1" "$folder"
}

last_release() {
  local own
  own=$(folder_name "$2")
  # `sort` puts 1.2~rc1 before 1.2, but not 1.2-rc1.
  { ls "$1" && echo "$own"; } | tr - '~' | sort -uV | tr '~' - |
    awk -v own="$own" -v folder="$1" '$0 "" == own "" && NR > 1 { print folder "/" last } { last = $0 }'
}

case ${1:-} in
  fetch)
    fetch_default_branch
    unpack "$HISTORY" "$2"
    [ -z "$tip" ] || [ -f "$2/baseline.perfsite" ] ||
      fail "the branch $HISTORY has no baseline.perfsite. Restore it, or delete the branch to start a new history"
    ;;
  fetch-releases)
    unpack "$RELEASES" "$2"
    [ -n "$tip" ] || [ -z "$(git tag)" ] ||
      echo "warning: there is no branch $RELEASES, so no earlier release has a report." >&2
    ;;
  fork-point)
    [ "$(git rev-parse --is-shallow-repository)" = false ] ||
      patiently git fetch --quiet --no-tags --no-recurse-submodules --depth "$DEPTH" origin "$(git rev-parse HEAD)"
    fetch_default_branch
    git merge-base --is-ancestor "$tip" HEAD || git merge-base "$tip" HEAD || echo "$tip"
    ;;
  last-release) last_release "$2" "$3" ;;
  record) record "$2" "${3:-}" ;;
  keep-release) update "$RELEASES" add_release "$2" "$3" ;;
  *) fail "unknown command; the first lines of this file list them" ;;
esac
