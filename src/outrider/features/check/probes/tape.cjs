// For tape, whose output names no file. This adds them, and leaves out those that are not wanted.
const { fileURLToPath } = require('node:url')

// The outermost of the project's files on the stack, since a helper may define tests for it.
function caller() {
  const { stackTraceLimit, prepareStackTrace } = Error
  Object.assign(Error, { stackTraceLimit: 100, prepareStackTrace: (_, frames) => frames })
  const frames = new Error().stack
  Object.assign(Error, { stackTraceLimit, prepareStackTrace })
  const names = frames.map(frame => frame.getFileName() ?? '')
  const files = names.map(name => (name.startsWith('file:') ? fileURLToPath(name) : name))
  return files.filter(file => /^\/(?!.*\/node_modules\/)/.test(file) && file !== __filename).pop()
}

module.exports = (program, wanted) => {
  const { prototype } = require(`${program}/../../lib/results.js`)
  const { push } = prototype
  prototype.push = function (test) {
    const file = caller()
    if (file && wanted.length && !wanted.includes(file)) {
      test._exit = () => {} // or it would fail for not having ended
      return
    }
    if (file) test.once('prerun', () => this._stream.queue(`# in file ${file}\n`))
    push.call(this, test)
  }
}
