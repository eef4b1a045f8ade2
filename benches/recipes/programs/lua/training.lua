-- Builds trees, sorts numbers and edits strings.
local function tree(depth)
  if depth == 0 then return {} end
  return { left = tree(depth - 1), right = tree(depth - 1) }
end
local function size(node) return node.left and 1 + size(node.left) + size(node.right) or 1 end

local numbers, names = {}, {}
for i = 1, 5000 do numbers[i] = i * 7919 % 1009 + i / 8 end
table.sort(numbers)
for line in io.lines("training.md") do
  for name in line:gmatch("%u%l+") do names[#names + 1] = name:upper() .. #line end
end
print(size(tree(12)), numbers[100], #table.concat(names, " "))
