// A plugin for mocha, which leaves out the tests of the files that are not wanted.
const only = JSON.parse(require('node:fs').readFileSync(process.env.OUTRIDER_ONLY, 'utf8'))
const files = new Set(only.map(test => test.split('::')[0]))

function prune(suite) {
  suite.tests = suite.tests.filter(test => files.has(test.file))
  suite.suites.forEach(prune)
}

exports.mochaGlobalSetup = function () {
  prune(this.suite)
}
