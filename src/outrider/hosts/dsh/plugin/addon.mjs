// To load its small file-locking addon, the runtime's packer copies and hashes 80 MB of
// neighbouring packages on every start. The addon needs none of them, so it is unpacked alone.
import { createHash, randomUUID } from 'node:crypto'
import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'

const ADDON = /^\/snapshot\/.*\/@deepseek-ai\/node-addon-system-[^/]+\/.*\/system\.node$/

export function apply(ctx, { folder }) {
  const dlopen = process.dlopen
  process.dlopen = (module, path, ...flags) =>
    dlopen(module, ADDON.test(path) ? unpack(path, folder) : path, ...flags)
  ctx.effect(() => () => {
    process.dlopen = dlopen
  })
}

function unpack(path, folder) {
  const bytes = readFileSync(path)
  const copy = join(folder, `${createHash('sha256').update(bytes).digest('hex')}.node`)
  if (!existsSync(copy)) {
    const staged = `${copy}.${randomUUID()}`
    mkdirSync(folder, { recursive: true })
    writeFileSync(staged, bytes)
    renameSync(staged, copy)
  }
  return copy
}
