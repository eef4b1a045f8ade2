# Measures each push, keeps its history, checks merge requests against it, and keeps each tag's
# report. Edit the two lines marked EDIT.
#
# The history is a branch, so jobs must be able to push. Either allow that under Settings > CI/CD >
# Job token permissions, or set the CI/CD variable PERFSITE_TOKEN to a token with write_repository.
# Mark that variable as protected, and protect your tags too. Otherwise any branch's jobs can read it.
#
# If anyone can read the repository, the report goes to GitLab Pages. Otherwise it is an artifact of
# the job perfsite-report, for the project's developers. To put it on Pages too, set the CI/CD
# variable PERFSITE_PUBLISH to true. That site may be public, and holds your source code. To leave
# only the names, add --no-source to each `perfsite build` below.
.perfsite:
  image: rust:1
  variables:
    # The archive of a release, with its checksum from that release's SHA256SUMS. The address of a git
    # repository works too, but takes minutes to compile whenever it has a new commit.
    PERFSITE_FROM: https://example.org/perfsite-linux-x86_64.tar.gz#sha256=CHECKSUM # EDIT: where perfsite comes from
  cache:
    key: perfsite
    paths: [.perfsite-install]
    when: always
  before_script:
    - 'export PATH="$PWD/.perfsite-install/bin:$PATH"'
    - |
      case $PERFSITE_FROM in
        *.tar.gz*)
          mkdir -p .perfsite-install/bin
          curl --fail --silent --show-error --location --output .perfsite-install/archive "${PERFSITE_FROM%#*}"
          echo "${PERFSITE_FROM##*#sha256=}  .perfsite-install/archive" | sha256sum --check
          tar -xzf .perfsite-install/archive -C .perfsite-install/bin perfsite ;;
        *) cargo install --root .perfsite-install --locked --git "$PERFSITE_FROM" ;;
      esac
    - apt-get update -qq && apt-get install -y -qq cmake linux-perf valgrind
    # If there is nothing to run here, as for GPU code, use `perfsite collect -- YOUR BUILD` instead.
    - |
      build_and_measure() (
        unset PERFSITE_TOKEN PERFSITE_REMOTE
        cmake -B build -DCMAKE_BUILD_TYPE=Release && perfsite run --quiet --out "$scratch/site" --build "cmake --build build -j $(nproc)" -- build/app # EDIT: your build, and a workload of about a second
      )
    - |
      scratch=$(mktemp -d)
      export DEFAULT_BRANCH=$CI_DEFAULT_BRANCH
      if [ "${CI_MERGE_REQUEST_PROJECT_PATH:-$CI_PROJECT_PATH}" != "$CI_PROJECT_PATH" ]; then
        # A fork's own copy of the history is out of date.
        export PERFSITE_REMOTE=${CI_REPOSITORY_URL%"$CI_PROJECT_PATH.git"}$CI_MERGE_REQUEST_PROJECT_PATH.git
      elif [ -n "$PERFSITE_TOKEN" ]; then
        export PERFSITE_REMOTE=${CI_PROJECT_URL%%://*}://perfsite:$PERFSITE_TOKEN@${CI_PROJECT_URL#*://}.git
      fi
    - build_and_measure

perfsite-report:
  extends: .perfsite
  # One at a time, so that each site has all entries before its own.
  resource_group: perfsite-history
  script:
    - bash perfsite-history.sh fetch "$scratch/history"
    - '[ ! -f "$scratch/history/baseline.perfsite" ] || BASELINE=$scratch/history/baseline.perfsite'
    - bash perfsite-history.sh fetch-releases "$scratch/releases"
    - 'perfsite build --out perfsite-report --repository-url "$CI_PROJECT_URL" --releases "$scratch/releases" ${BASELINE:+--baseline "$BASELINE"}'
    - bash perfsite-history.sh record perfsite-report/baseline.perfsite > perfsite-order
  artifacts:
    paths: [perfsite-report, perfsite-order]
    access: developer
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

pages:
  extends: .perfsite
  needs: [perfsite-report]
  cache: []
  before_script: []
  allow_failure:
    exit_codes: [3]
  script:
    - '! grep -q overtaken perfsite-order || { echo "A later commit has a report already, so this one is not deployed."; exit 3; }'
    # A public project may keep its repository for members, and no variable tells. So this asks for
    # the list of its files without a login.
    - |
      status=200
      if [ "$PERFSITE_PUBLISH" != true ]; then
        status=$(curl --silent --show-error --retry 3 --write-out '%{http_code}' --output /dev/null \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/repository/tree?per_page=1")
      fi
      rm -rf public
      case $status in
        200) mv perfsite-report public ;;
        401 | 403 | 404)
          echo "Only members can read the repository, so the report is only an artifact of the job perfsite-report."
          mkdir public
          echo '<!doctype html><title>perfsite</title><p>This report is not public.' > public/index.html ;;
        *) echo "Asking whether the repository is public gave status $status." && exit 1 ;;
      esac
  artifacts:
    paths: [public]
    access: developer
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && ($CI_PROJECT_VISIBILITY == "public" || $PERFSITE_PUBLISH == "true")

perfsite-check:
  extends: .perfsite
  script:
    # The check never runs without a baseline. If that build fails, so does the job.
    - |
      BASELINE=$scratch/history/baseline.perfsite
      start=$(bash perfsite-history.sh fork-point)
      if [ -n "$start" ] || ! bash perfsite-history.sh fetch "$scratch/history" || [ ! -f "$BASELINE" ]; then
        echo "No history of this branch's start could be fetched, so $CI_DEFAULT_BRANCH is built here to compare with."
        git fetch --quiet --depth 1 origin "${CI_MERGE_REQUEST_DIFF_BASE_SHA:-${start:-refs/heads/$CI_DEFAULT_BRANCH}}"
        git worktree add --quiet --detach "$scratch/checkout" FETCH_HEAD
        cd "$scratch/checkout"
        [ "${GIT_SUBMODULE_STRATEGY:-none}" = none ] || git submodule update --init --recursive
        build_and_measure
        BASELINE=$scratch/baseline
        perfsite build --out "$BASELINE"
        cd "$CI_PROJECT_DIR"
      fi
    - 'perfsite build --out "$scratch/site" --zip perfsite-report.zip --repository-url "$CI_PROJECT_URL" --baseline "$BASELINE"'
    - 'perfsite check --baseline "$BASELINE"'
  artifacts:
    when: always
    expose_as: perfsite report
    paths: [perfsite-report.zip]
  rules:
    - if: $CI_PROJECT_VISIBILITY != "public"
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

perfsite-release:
  extends: .perfsite
  script:
    - bash perfsite-history.sh fetch-releases "$scratch/releases"
    - last=$(bash perfsite-history.sh last-release "$scratch/releases" "$CI_COMMIT_TAG")
    - 'perfsite build --out "$scratch/site" --zip perfsite-report.zip --repository-url "$CI_PROJECT_URL" --label "$CI_COMMIT_TAG" ${last:+--baseline "$last"}'
    - bash perfsite-history.sh record "$scratch/site/baseline.perfsite" "$CI_COMMIT_TAG"
    - bash perfsite-history.sh keep-release "$scratch/site" "$CI_COMMIT_TAG"
  artifacts:
    when: always
    paths: [perfsite-report.zip]
    expire_in: never
  rules:
    - if: $CI_COMMIT_TAG && $CI_PROJECT_VISIBILITY == "public"

# The same two jobs for a project that is not public. Its guests cannot read the repository, but
# could download an artifact that had no `access`.
perfsite-check-private:
  extends: perfsite-check
  artifacts:
    access: developer
  rules:
    - if: $CI_PROJECT_VISIBILITY == "public"
      when: never
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

perfsite-release-private:
  extends: perfsite-release
  artifacts:
    access: developer
  rules:
    - if: $CI_COMMIT_TAG && $CI_PROJECT_VISIBILITY != "public"
