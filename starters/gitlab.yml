# Publishes perfsite's report on GitLab Pages, checks merge requests against it, and keeps it as
# a zip for each tag. Edit the two lines marked EDIT.
#
# The report holds source code. To leave that out, add --no-source to `perfsite build` below.
.perfsite:
  image: rust:1
  # Cargo compiles perfsite only if the cached one is from another commit.
  cache:
    key: perfsite
    paths: [.perfsite-install]
    when: always
  before_script:
    - 'export PATH="$PWD/.perfsite-install/bin:$PATH"'
    - 'cargo install --root .perfsite-install --locked --git https://example.org/perfsite.git' # EDIT: where perfsite comes from
    - 'apt-get update && apt-get install -y cmake && cmake -B build -DCMAKE_BUILD_TYPE=Release && perfsite collect -- cmake --build build -j "$(nproc)"' # EDIT: your build, after `perfsite collect --`
    # Pages with access control answer with a redirect. Set PERFSITE_TOKEN to a token with read_api.
    - |
      status=$(curl --silent --show-error --retry 3 --write-out '%{http_code}' --location \
        ${PERFSITE_TOKEN:+--header "Authorization: Bearer $PERFSITE_TOKEN"} \
        --output perfsite.baseline "$CI_PAGES_URL/baseline.perfsite")
      if [ "$status" = 200 ] && head -n 1 perfsite.baseline | grep -q '^perfsite-baseline'; then
        BASELINE=perfsite.baseline
      else
        echo "No report at $CI_PAGES_URL (status $status), so there is nothing to compare with."
      fi

pages:
  extends: .perfsite
  script:
    - 'perfsite build --out public ${BASELINE:+--baseline "$BASELINE"}'
  artifacts:
    paths: [public]
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

perfsite-check:
  extends: .perfsite
  script:
    - 'perfsite build --zip perfsite-report.zip ${BASELINE:+--baseline "$BASELINE"}'
    - 'perfsite check ${BASELINE:+--baseline "$BASELINE"}'
  artifacts:
    when: always
    expose_as: perfsite report
    paths: [perfsite-report.zip]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH && $CI_COMMIT_BRANCH != $CI_DEFAULT_BRANCH

perfsite-release:
  extends: .perfsite
  script:
    - 'perfsite build --zip perfsite-report.zip'
  artifacts:
    paths: [perfsite-report.zip]
    expire_in: never
  rules:
    - if: $CI_COMMIT_TAG
